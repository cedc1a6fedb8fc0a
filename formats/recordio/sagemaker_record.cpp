#include "formats/recordio/sagemaker_record.hpp"
#include "formats/fields/wire.hpp"

namespace forebay {
namespace {

using namespace sagemaker;

template <class Number>
void describe_fixed(NamedValue& value, ElementType type) {
  value.type = type;
  wire::each_fixed<Number>(value.stored, kValues,
                           [&](auto run) { value.elements += run.size() / sizeof(Number); });
  value.copy = [](std::string_view tensor, std::byte* to) {
    wire::each_fixed<Number>(tensor, kValues, wire::text_copier(to));
  };
}

template <class Number, protozero::pbf_tag_type kTag>
void copy_varints(std::string_view tensor, std::byte* to) {
  wire::each_varint(tensor, kTag, wire::number_copier<Number>(to));
}

std::uint64_t describe_values(NamedValue& value, protozero::pbf_tag_type kind);

// Writes the indices of a sparse tensor. A dense tensor in a sparse field gets every index.
template <protozero::pbf_tag_type kKind>
void copy_keys(std::string_view tensor, std::byte* to) {
  if (wire::count_varints(tensor, kKeys) > 0) return copy_varints<std::int64_t, kKeys>(tensor, to);
  NamedValue dense{.stored = tensor};
  const std::uint64_t count = describe_values(dense, kKind);
  for (std::uint64_t key = 0; key < count; ++key) wire::number_copier<std::int64_t>(to)(key);
}

std::uint64_t describe_values(NamedValue& value, protozero::pbf_tag_type kind) {
  if (kind == kFloat32Tensor) describe_fixed<float>(value, ElementType::float32);
  if (kind == kFloat64Tensor) describe_fixed<double>(value, ElementType::float64);
  if (kind == kInt32Tensor) {
    value.type = ElementType::int32;
    value.elements = wire::count_varints(value.stored, kValues);
    value.copy = copy_varints<std::int32_t, kValues>;
  }
  return value.elements;
}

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

void add_tensor(NamedValue value, protozero::pbf_tag_type kind, std::vector<NamedValue>& values) {
  describe_values(value, kind);
  std::uint64_t size = 1;
  wire::each_varint(value.stored, kShape, [&](std::uint64_t length) {
    wire::require(value.axes < NamedValue::kMostAxes &&
                  !__builtin_mul_overflow(size, length, &size));
    value.shape[value.axes++] = static_cast<std::int64_t>(length);
  });
  const std::size_t axes = value.axes;
  const std::uint64_t keys = wire::count_varints(value.stored, kKeys);
  // A row of zeros has only its shape.
  const bool is_sparse = keys > 0 || (value.elements == 0 && axes > 0);
  wire::require(is_sparse ? keys == value.elements : axes == 0 || size == value.elements);
  if (is_sparse) value.axes = 0;

  values.push_back(value);
  values.push_back(beside(value, ".keys", value.elements,
                          kind == kFloat32Tensor   ? copy_keys<kFloat32Tensor>
                          : kind == kFloat64Tensor ? copy_keys<kFloat64Tensor>
                                                   : copy_keys<kInt32Tensor>,
                          !is_sparse));
  values.push_back(beside(value, ".shape", axes, copy_varints<std::int64_t, kShape>, !is_sparse));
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
    // These two names are taken.
    if (part == kFeatures && (entry.key == "label" || entry.key == "data"))
      value.prefix = "features/";
    protozero::pbf_reader kinds = wire::read(entry.value);
    if (!kinds.next()) {
      values.push_back(value);
      continue;
    }
    const protozero::pbf_tag_type kind = kinds.tag();
    value.stored = wire::text(kinds);
    wire::require(!kinds.next() && (kind == kFloat32Tensor || kind == kFloat64Tensor ||
                                    kind == kInt32Tensor || kind == kStrings));
    kind == kStrings ? add_strings(value, values) : add_tensor(value, kind, values);
  }
}

}  // namespace

const MessageKind kSageMakerRecord{"sagemaker-record", parse_record};

}  // namespace forebay
