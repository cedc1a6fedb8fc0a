#include "forebay_pixels.hpp"

#include <algorithm>
#include <sstream>
#include <stdexcept>

namespace forebay_caffe {
namespace {

bool find_field(const Feed::Record& record, const std::string& name, forebay_tensor& tensor) {
  const forebay_batch* const batch = record.owner.get();
  for (std::size_t field = 0; forebay_batch_field_name(batch, field) != nullptr; ++field) {
    if (name == forebay_batch_field_name(batch, field))
      return forebay_batch_record(batch, name.c_str(), record.index, &tensor) == FOREBAY_OK;
  }
  return false;
}

std::vector<forebay_tensor> views_of(const Feed::Record& record, const std::string& name) {
  forebay_tensor view{};
  if (find_field(record, name, view)) return {view};
  std::vector<forebay_tensor> views;
  while (find_field(record, name + "." + std::to_string(views.size()), view)) views.push_back(view);
  if (views.empty())
    throw std::runtime_error("the source has no field '" + name +
                             "'; use a database of Datums, a list file, or folders");
  return views;
}

template <class Value>
void append(const forebay_tensor& tensor, std::vector<double>& values) {
  const auto* const first = static_cast<const Value*>(tensor.data);
  const std::size_t count = tensor.size_bytes / sizeof(Value);
  values.insert(values.end(), first, first + count);
}

}  // namespace

void take_image(const Feed::Record& record, caffe::Datum& datum) {
  const std::vector<forebay_tensor> views = views_of(record, "data");
  const std::int64_t* const shape = views[0].shape;
  datum.set_channels(static_cast<int>(shape[0]) * static_cast<int>(views.size()));
  datum.set_height(static_cast<int>(shape[1]));
  datum.set_width(static_cast<int>(shape[2]));
  datum.clear_data();
  for (const forebay_tensor& view : views) {
    if (!std::equal(shape, shape + 3, view.shape))
      throw std::runtime_error(
          "its views differ in size, and one blob holds them; give each size a layer of its own");
    datum.mutable_data()->append(static_cast<const char*>(view.data), view.size_bytes);
  }
}

int label_of(const Feed::Record& record) {
  const forebay_tensor label = views_of(record, "label")[0];
  if (label.type != FOREBAY_INT64 || label.size_bytes != sizeof(std::int64_t))
    throw std::runtime_error(
        "the source's labels are not whole numbers; use a database of Datums, class folders or a "
        "list file");
  return static_cast<int>(*static_cast<const std::int64_t*>(label.data));
}

void take_masks(const Feed::Record& record, const std::string& names, std::vector<double>& values) {
  values.clear();
  std::istringstream list(names);
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    for (const forebay_tensor& mask : views_of(record, name)) {
      if (mask.type != FOREBAY_UINT8 && mask.type != FOREBAY_UINT16)
        throw std::runtime_error("the mask '" + name + "' is no image file; save it as a PNG");
      mask.type == FOREBAY_UINT8 ? append<std::uint8_t>(mask, values)
                                 : append<std::uint16_t>(mask, values);
    }
  }
}

}  // namespace forebay_caffe
