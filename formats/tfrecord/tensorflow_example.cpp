#include "formats/tfrecord/tensorflow_example.hpp"

#include "formats/fields/wire.hpp"

namespace forebay {
namespace {

// Field numbers in feature.proto and example.proto. Each list has its items in field 1.
enum FeatureKind : protozero::pbf_tag_type { kNoList, kBytesList, kFloatList, kInt64List };
enum ExampleTag : protozero::pbf_tag_type { kContext = 1, kFeatureLists };

struct Feature {
  explicit Feature(std::string_view feature) {
    for (protozero::pbf_reader fields = wire::read(feature); fields.next();) {
      wire::require(fields.tag() <= kInt64List && kind == kNoList);
      kind = static_cast<FeatureKind>(fields.tag());
      list = wire::text(fields);
    }
  }

  [[nodiscard]] std::optional<ElementType> type() const {
    if (kind == kNoList) return std::nullopt;
    return std::array{ElementType::uint8, ElementType::float32, ElementType::int64}[kind - 1];
  }

  // Calls visit(length) for each of its strings, or once for its numbers.
  template <class Visit>
  void each_length(Visit visit) const {
    if (kind == kBytesList) return wire::each_text(list, 1, [&](auto text) { visit(text.size()); });
    if (kind == kInt64List) return visit(wire::count_numbers<std::int64_t>(list, 1));
    visit(wire::count_numbers<float>(list, 1));
  }

  void copy(std::byte*& to) const {
    if (kind == kBytesList) wire::each_text(list, 1, wire::text_copier(to));
    if (kind == kFloatList) wire::copy_numbers<float>(list, 1, to);
    if (kind == kInt64List) wire::copy_numbers<std::int64_t>(list, 1, to);
  }

  FeatureKind kind = kNoList;
  std::string_view list;
};

// A lone Feature, or the steps of a FeatureList.
template <bool kIsSequence, class Visit>
void each_step(std::string_view stored, Visit visit) {
  if (!kIsSequence) return visit(Feature(stored));
  wire::each_text(stored, 1, [&](std::string_view step) { visit(Feature(step)); });
}

template <bool kIsSequence>
void add_feature(const wire::MapEntry& entry, std::vector<NamedValue>& values) {
  NamedValue value{.key = entry.key, .stored = entry.value};
  value.copy = [](std::string_view stored, std::byte* to) {
    each_step<kIsSequence>(stored, [&](const Feature& step) { step.copy(to); });
  };
  std::uint64_t lengths = 0;
  bool is_even = true;
  each_step<kIsSequence>(entry.value, [&](const Feature& step) {
    wire::require(!value.type || !step.type() || value.type == step.type());
    if (step.type()) value.type = step.type();
    step.each_length([&](std::uint64_t length) {
      is_even &= value.elements == lengths++ * length;
      value.elements += length;
    });
  });
  const bool has_strings = value.type == ElementType::uint8;
  if (kIsSequence && !has_strings && is_even && lengths > 0) {
    value.shape = {static_cast<std::int64_t>(lengths),
                   static_cast<std::int64_t>(value.elements / lengths)};
    value.axes = 2;
  }
  values.push_back(value);
  if (!kIsSequence && !has_strings) return;

  values.push_back({.key = entry.key,
                    .suffix = ".lengths",
                    .type = ElementType::int64,
                    .elements = lengths,
                    .stored = entry.value,
                    .copy =
                        [](std::string_view stored, std::byte* to) {
                          each_step<kIsSequence>(stored, [&](const Feature& step) {
                            step.each_length(wire::number_copier<std::int64_t>(to));
                          });
                        },
                    .is_redundant = has_strings ? lengths <= 1 && !kIsSequence : is_even});
}

void parse_example(std::string_view message, std::vector<NamedValue>& values) {
  std::size_t in_context = 0;
  for (protozero::pbf_reader parts = wire::read(message); parts.next();) {
    const protozero::pbf_tag_type part = parts.tag();
    wire::require(part <= kFeatureLists);
    for (protozero::pbf_reader entries = wire::read(wire::text(parts)); entries.next();) {
      wire::require(entries.tag() == 1);
      require_room(values);
      const wire::MapEntry entry(wire::text(entries));
      if (part == kContext) {
        add_feature<false>(entry, values);
        in_context = values.size();
        continue;
      }
      const std::size_t first = values.size();
      add_feature<true>(entry, values);
      // The two maps may use one name.
      const auto context = std::span(values).first(std::min(in_context, Schema::kMostFields));
      if (std::ranges::count(context, entry.key, &NamedValue::key) == 0) continue;
      for (NamedValue& value : std::span(values).subspan(first)) value.prefix = "sequence/";
    }
  }
}

}  // namespace

const MessageKind kTensorFlowExample{"tf-example", parse_example};

}  // namespace forebay
