#pragma once

#include <optional>

#include "base/posix.hpp"
#include "forebay/options.hpp"
#include "formats/fields/decoder.hpp"

namespace forebay {

// The field whose name clearly marks a label: "label", "cls", "y_train" or "class_label", but not
// "pos_y", "label_mask", or a "y" that is a coordinate. nullopt on a tie.
std::optional<std::size_t> usual_label(std::span<const FieldSpec> fields, const Options& options);

// The field that the option `label` names, or else usual_label().
std::optional<std::size_t> find_label(std::span<const FieldSpec> fields, const Options& options);

// Whether so few of a column's or a field's values differ from the rest that they are mistakes.
// Each outlier is then a bad record, and the rest decide the type.
constexpr bool are_outliers(std::uint64_t unlike, std::uint64_t all) {
  return unlike <= all / 1000 || (unlike == 1 && all > 4);
}

// Keeps one field of each record, and drops the rest.
class FieldCatcher final : public FieldWriter {
 public:
  // If `rest` is given, it receives the other fields.
  explicit FieldCatcher(std::size_t field, FieldWriter* rest = nullptr)
      : field_(field), rest_(rest) {}

  [[nodiscard]] ElementType type() const { return type_; }
  [[nodiscard]] Shape shape() const { return shape_; }
  [[nodiscard]] Bytes value() const { return value_; }
  // nullopt unless the value is one whole number.
  [[nodiscard]] std::optional<std::int64_t> whole() const;

  std::byte* add(std::size_t field, ElementType type, Shape shape, std::size_t size_bytes) override;
  void add_copy(std::size_t field, ElementType type, Shape shape, Bytes value) override;

 private:
  std::size_t field_;
  FieldWriter* rest_;
  ElementType type_ = ElementType::uint8;
  std::vector<std::int64_t> shape_;
  std::vector<std::byte> value_;
  Mapping dropped_;
};

}  // namespace forebay
