#include "frontends/cli/convert/encoders.hpp"

#include <fmt/format.h>

#include <protozero/pbf_writer.hpp>

#include "forebay/error.hpp"
#include "formats/datum_tags.hpp"
#include "formats/recordio_framing.hpp"
#include "formats/sagemaker_tags.hpp"
#include "formats/signatures.hpp"

namespace forebay::cli {
namespace {

using protozero::pbf_writer;

// What each of a dataset's fields is for.
struct Roles {
  explicit Roles(const Dataset& dataset) : holds_arrays(dataset.format().name() == "npy") {
    const std::span<const FieldSpec> fields = dataset.decoder().fields();
    for (std::size_t field = 0; field < fields.size(); ++field) {
      const std::string& name = fields[field].name;
      if (name == dataset.survey().label) {
        label = field;
      } else if (name != "id" || dataset.format().name() != "recordio") {
        features.push_back(field);
      }
      if (name == "data" || name == "continuous") main = field;
    }
    if (features.size() == 1) main = features[0];
  }

  // As opposed to small numbers.
  [[nodiscard]] bool is_file(const Tensor& field, std::size_t index) const {
    return !holds_arrays && field.type() == ElementType::uint8 &&
           field.record_shape(index).size() == 1;
  }

  bool holds_arrays;
  std::optional<std::size_t> label;
  std::vector<std::size_t> features;
  std::optional<std::size_t> main;
};

Roles roles_for_one_feature(const Dataset& dataset, std::string_view format) {
  Roles roles(dataset);
  if (roles.features.size() == 1) return roles;
  std::vector<std::string> names;
  for (const std::size_t field : roles.features)
    names.push_back(quote(dataset.decoder().fields()[field].name));
  throw Error(fmt::format(
      "{}: a record of {} holds one field and a label, and this has {}{}; convert to "
      "recordio-protobuf, name the `label`, `ignore` the others, or set `raw` to copy the stored "
      "bytes",
      dataset.name(), format, names.empty() ? "only a label" : "", fmt::join(names, ", ")));
}

// Real numbers may be rounded; whole ones must come through as they are.
template <class Number>
std::vector<Number> numbers_of(const Tensor& field, std::size_t index) {
  const ElementType type = field.type();
  const Bytes bytes = field.record(index);
  const char kind = traits_of(type).kind;
  if (kind == 'c')
    throw BadRecord(fmt::format("its field {} is complex", quote(field.name())),
                    "save the two parts as reals");
  std::vector<Number> numbers(bytes.size() / size_of(type));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::byte* const element = &bytes[i * size_of(type)];
    const double real = load_real(type, element);
    numbers[i] = static_cast<Number>(real);
    if (kind == 'f' || std::abs(real) <= 0x1p24) continue;
    const auto whole = load_whole(type, element);
    if (whole && std::abs(real) < 0x1p62 && *whole == static_cast<std::int64_t>(numbers[i]))
      continue;
    throw BadRecord(
        fmt::format("its field {} has {}, which the format would round", quote(field.name()),
                    whole ? fmt::to_string(*whole) : fmt::to_string(real)),
        "renumber the values");
  }
  return numbers;
}

template <class Number>
Bytes bytes_of(const std::vector<Number>& numbers) {
  return std::as_bytes(std::span(numbers));
}

void add_bytes(pbf_writer& message, protozero::pbf_tag_type tag, Bytes bytes) {
  message.add_bytes(tag, as_text(bytes).data(), bytes.size());
}

// As a Value.
std::string sagemaker_value(const Tensor& field, std::size_t index, bool is_file, bool is_label) {
  using namespace sagemaker;
  std::string tensor;
  pbf_writer elements(tensor);
  const ElementType type = field.type();
  // Its built-in algorithms take float32 alone.
  const bool fits_float = size_of(type) <= 2 || type == ElementType::float32 ||
                          (is_label && type != ElementType::float64);
  const ValueTag kind = is_file                      ? kStrings
                        : fits_float                 ? kFloat32Tensor
                        : type == ElementType::int32 ? kInt32Tensor
                                                     : kFloat64Tensor;
  if (is_file || type == ElementType::float32) {
    add_bytes(elements, kValues, field.record(index));
  } else if (kind == kInt32Tensor) {
    const std::vector<std::int32_t> numbers = numbers_of<std::int32_t>(field, index);
    elements.add_packed_int32(kValues, numbers.begin(), numbers.end());
  } else if (kind == kFloat32Tensor) {
    add_bytes(elements, kValues, bytes_of(numbers_of<float>(field, index)));
  } else {
    add_bytes(elements, kValues, bytes_of(numbers_of<double>(field, index)));
  }
  if (const Shape shape = field.record_shape(index); shape.size() > 1)
    elements.add_packed_uint64(kShape, shape.begin(), shape.end());
  std::string value;
  pbf_writer(value).add_bytes(kind, tensor);
  return value;
}

void add_datum_content(pbf_writer& datum, const Tensor& data, std::size_t index, bool is_file) {
  const Bytes bytes = data.record(index);
  const bool is_encoded = is_file && looks_like_image(as_text(bytes));
  if (!is_encoded) {
    // The last two axes are height and width, if there are two.
    const Shape shape = data.record_shape(index);
    const auto count = static_cast<std::int64_t>(bytes.size() / size_of(data.type()));
    const std::int64_t height = shape.size() >= 2 ? shape[shape.size() - 2] : 1;
    const std::int64_t width = shape.size() >= 2 ? shape.back() : 1;
    datum.add_int64(caffe::kChannels, count / std::max<std::int64_t>(1, height * width));
    datum.add_int64(caffe::kHeight, height);
    datum.add_int64(caffe::kWidth, width);
  }
  if (data.type() == ElementType::uint8) {
    add_bytes(datum, caffe::kData, bytes);
  } else {
    for (const float number : numbers_of<float>(data, index))
      datum.add_float(caffe::kFloats, number);
  }
  if (is_encoded) datum.add_bool(caffe::kEncoded, true);
}

std::int32_t datum_label(const Tensor& label, std::size_t index) {
  const Bytes bytes = label.record(index);
  const auto whole =
      bytes.size() == size_of(label.type()) ? load_whole(label.type(), bytes.data()) : std::nullopt;
  if (whole && std::in_range<std::int32_t>(*whole)) return static_cast<std::int32_t>(*whole);
  throw BadRecord("its label is not one whole number of 32 bits, as a Datum's is",
                  "convert to recordio-protobuf");
}

}  // namespace

Encoder protobuf_encoder(const Dataset& dataset) {
  return [roles = Roles(dataset)](auto fields, std::size_t index, std::uint64_t /*id*/,
                                  std::string& out) {
    pbf_writer record(out);
    const auto add = [&](sagemaker::RecordTag map, std::size_t field) {
      const bool is_label = map == sagemaker::kLabels;
      std::string_view key = fields[field].name();
      if (key == sagemaker::kUsualKey && roles.main) key = "features/values";
      if (is_label || field == roles.main) key = sagemaker::kUsualKey;
      const std::string value =
          sagemaker_value(fields[field], index, roles.is_file(fields[field], index), is_label);
      pbf_writer entry(record, map);
      entry.add_string(1, key.data(), key.size());
      entry.add_bytes(2, value);
    };
    for (const std::size_t field : roles.features) add(sagemaker::kFeatures, field);
    if (roles.label) add(sagemaker::kLabels, *roles.label);
  };
}

Encoder image_record_encoder(const Dataset& dataset) {
  return [roles = roles_for_one_feature(dataset, "recordio")](auto fields, std::size_t index,
                                                              std::uint64_t id, std::string& out) {
    // Without a header, the data's first bytes could be taken for one.
    std::vector<float> labels{0};
    if (roles.label) {
      const Tensor& label = fields[*roles.label];
      if (roles.is_file(label, index))
        throw BadRecord("its label is text", "convert to recordio-protobuf");
      labels = numbers_of<float>(label, index);
      if (labels.empty()) throw BadRecord("it has no label", "give it one");
    }
    const std::array header{
        labels.size() == 1
            ? recordio::ImageHeader{0, labels[0], id, 0}
            : recordio::ImageHeader{static_cast<std::uint32_t>(labels.size()), 0, id, 0}};
    out += as_text(std::as_bytes(std::span(header)));
    if (labels.size() > 1) out += as_text(bytes_of(labels));
    out += as_text(fields[roles.features[0]].record(index));
  };
}

Encoder datum_encoder(const Dataset& dataset) {
  return [roles = roles_for_one_feature(dataset, "lmdb")](auto fields, std::size_t index,
                                                          std::uint64_t /*id*/, std::string& out) {
    const Tensor& data = fields[roles.features[0]];
    if (!roles.label && roles.is_file(data, index)) {
      out += as_text(data.record(index));
      return;
    }
    pbf_writer datum(out);
    add_datum_content(datum, data, index, roles.is_file(data, index));
    if (roles.label) datum.add_int32(caffe::kLabel, datum_label(fields[*roles.label], index));
  };
}

Encoder copying_encoder() {
  return [](auto fields, std::size_t index, std::uint64_t /*id*/, std::string& out) {
    out += as_text(fields[0].record(index));
  };
}

}  // namespace forebay::cli
