#include "formats/recordio/sagemaker_record.hpp"
#include "formats/fields/wire.hpp"

namespace forebay {
namespace {

using namespace sagemaker;

template <class Number, TensorTag kTag>
void copy_from_tensor(std::string_view tensor, std::byte* to) {
  wire::copy_numbers<Number>(tensor, kTag, to);
}

// Writes the indices of a sparse tensor. A dense tensor in a sparse field gets every index.
template <class Number>
void copy_keys(std::string_view tensor, std::byte* to) {
  if (wire::count_numbers<std::int64_t>(tensor, kKeys) > 0)
    return wire::copy_numbers<std::int64_t>(tensor, kKeys, to);
  const std::uint64_t count = wire::count_numbers<Number>(tensor, kValues);
  for (std::uint64_t key = 0; key < count; ++key) wire::number_copier<std::int64_t>(to)(key);
}

// A field of int64 that describes `value`, and is named after it.
NamedValue beside(NamedValue value, std::string_view suffix, std::uint64_t elements,
                  decltype(NamedValue::copy) copy, bool is_redundant) {
  value.suffix = suffix;
  value.type = ElementType::int64;
  value.elements = elements;
  value.axes = 0;
  value.copy = copy;
  value.is_redundant = is_redundant;
  return value;
}

template <class Number>
void add_tensor(NamedValue value, ElementType type, std::vector<NamedValue>& values) {
  value.type = type;
  value.elements = wire::count_numbers<Number>(value.stored, kValues);
  value.copy = copy_from_tensor<Number, kValues>;
  std::uint64_t size = 1;
  wire::each_varint(value.stored, kShape, [&](std::uint64_t length) {
    wire::require(value.axes < NamedValue::kMostAxes &&
                  !__builtin_mul_overflow(size, length, &size));
    value.shape[value.axes++] = static_cast<std::int64_t>(length);
  });
  const std::size_t axes = value.axes;
  const std::uint64_t keys = wire::count_numbers<std::int64_t>(value.stored, kKeys);
  // A row of zeros has only its shape.
  const bool is_sparse = keys > 0 || (value.elements == 0 && axes > 0);
  wire::require(is_sparse ? keys == value.elements : axes == 0 || size == value.elements);
  if (is_sparse) value.axes = 0;

  values.push_back(value);
  values.push_back(beside(value, ".keys", value.elements, copy_keys<Number>, !is_sparse));
  values.push_back(
      beside(value, ".shape", axes, copy_from_tensor<std::int64_t, kShape>, !is_sparse));
}

void add_strings(NamedValue value, std::vector<NamedValue>& values) {
  std::uint64_t strings = 0;
  value.type = ElementType::uint8;
  wire::each_text(value.stored, kValues, [&](std::string_view text) {
    ++strings;
    value.elements += text.size();
  });
  value.copy = [](std::string_view stored, std::byte* to) {
    wire::each_text(stored, kValues, wire::text_copier(to));
  };
  values.push_back(value);
  const auto copy_lengths = [](std::string_view stored, std::byte* to) {
    wire::each_text(stored, kValues,
                    [&](auto text) { wire::number_copier<std::int64_t>(to)(text.size()); });
  };
  values.push_back(beside(value, ".lengths", strings, copy_lengths, strings <= 1));
}

void add_value(NamedValue value, std::string_view message, std::vector<NamedValue>& values) {
  protozero::pbf_reader kinds = wire::read(message);
  if (!kinds.next()) return values.push_back(value);
  const protozero::pbf_tag_type kind = kinds.tag();
  value.stored = wire::text(kinds);
  wire::require(!kinds.next() && (kind == kFloat32Tensor || kind == kFloat64Tensor ||
                                  kind == kInt32Tensor || kind == kStrings));
  if (kind == kFloat32Tensor) add_tensor<float>(value, ElementType::float32, values);
  if (kind == kFloat64Tensor) add_tensor<double>(value, ElementType::float64, values);
  if (kind == kInt32Tensor) add_tensor<std::int32_t>(value, ElementType::int32, values);
  if (kind == kStrings) add_strings(value, values);
}

void parse_record(std::string_view message, std::vector<NamedValue>& values) {
  for (protozero::pbf_reader parts = wire::read(message); parts.next();) {
    const protozero::pbf_tag_type part = parts.tag();
    const std::string_view text = wire::text(parts);
    wire::require(part <= kConfiguration);
    if (part > kLabels) continue;

    require_room(values);
    const wire::MapEntry entry(text);
    NamedValue value{.prefix = part == kLabels ? "label/" : "", .key = entry.key};
    if (entry.key == kUsualKey) value = {.key = part == kLabels ? "label" : "data"};
    // "label" and "data" already name the values under the usual key.
    if (part == kFeatures && (entry.key == "label" || entry.key == "data"))
      value.prefix = "features/";
    add_value(value, entry.value, values);
  }
}

}  // namespace

const MessageKind kSageMakerRecord{"sagemaker-record", parse_record};

}  // namespace forebay
