#pragma once

#include <fmt/core.h>

#include <cmath>
#include <unordered_set>

#include "formats/csv/schema.hpp"
#include "formats/fields/archive.hpp"
#include "formats/fields/label.hpp"

namespace forebay::csv {

// Collects every row's label, so that the label's type and classes hold for the whole table.
class LabelCollector {
 public:
  static constexpr std::size_t kMostClasses = 65'536;
  static constexpr std::size_t kMostClassBytes = std::size_t{4} << 20U;  // Of all their names.

  // The schema must outlive it.
  explicit LabelCollector(const Schema& schema)
      : schema_(schema),
        column_(std::ranges::find(schema.columns, Role::label, &Column::role) -
                schema.columns.begin()) {
    if (column_ == schema.columns.size()) column_ = SIZE_MAX;
  }

  // SIZE_MAX if there is no label.
  [[nodiscard]] std::size_t column() const { return column_; }

  // Takes the label of a row that is otherwise sound. Returns what is wrong with it, if anything.
  [[nodiscard]] std::optional<BadRecord> add(Cell cell) {
    const bool is_text = schema_.label_type == LabelType::text;
    if (column_ == SIZE_MAX || (!is_text && parse_count(cell.text))) return std::nullopt;
    const std::optional<std::string_view> text = text_of(cell, schema_.encoding, buffers_);
    if (!text) return trouble("is not text in " + schema_.encoding, "correct `encoding`");
    if (is_text ? is_missing(*text) || (*text == "?" && !schema_.is_literal)
                : is_missing_number(*text))
      return trouble("is missing", "fill it in, or set `label` to another column or to none");
    if (!is_text) return add_number(*text);
    const std::string_view name = schema_.category(*text);
    if (!classes_.contains(name)) class_bytes_ += classes_.emplace(name).first->size();
    return std::nullopt;
  }

  [[nodiscard]] bool is_past_limit() const {
    return classes_.size() > kMostClasses || class_bytes_ > kMostClassBytes;
  }

  // These two are as for a ShardScan.
  void transfer(Archive& archive) { archive(classes_, fractions_); }
  [[nodiscard]] bool absorb(const LabelCollector& next) {
    std::vector<std::string_view> added;
    std::size_t bytes = class_bytes_;
    for (const std::string& name : next.classes_) {
      if (!classes_.contains(name)) bytes += added.emplace_back(name).size();
    }
    if (classes_.size() + added.size() > kMostClasses || bytes > kMostClassBytes) return false;
    for (const std::string_view name : added) classes_.emplace(name);
    class_bytes_ = bytes;
    fractions_ += next.fractions_;
    return true;
  }

  // The schema with the label's type and classes settled. A few fractions among whole numbers are
  // bad records. In version 1, one fraction made the label real.
  [[nodiscard]] Schema finish(std::uint64_t rows, bool is_version_1) const {
    Schema settled = schema_;
    if (fractions_ > 0 && (is_version_1 || !are_outliers(fractions_, rows)))
      settled.label_type = LabelType::real;
    settled.classes.assign(classes_.begin(), classes_.end());
    std::ranges::sort(settled.classes);
    return settled;
  }

 private:
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const { return checksum(text); }
  };

  std::optional<BadRecord> add_number(std::string_view text) {
    if (schema_.label_type == LabelType::whole && parse_whole(text, schema_.decimal))
      return std::nullopt;
    const std::optional<double> number = parse_number(text, schema_.decimal);
    if (!number || !fits_float32(*number) || std::isinf(*number)) {
      return trouble(fmt::format("is {}, which is {}", quote(text),
                                 number ? "too large for a float32" : "not a number"),
                     "correct it, or name the column in `categorical` to number its classes");
    }
    ++fractions_;
    return std::nullopt;
  }

  [[nodiscard]] BadRecord trouble(std::string_view state, const std::string& remedy) const {
    return {fmt::format("the label in {} {}", schema_.describe(column_), state), remedy};
  }

  const Schema& schema_;
  std::size_t column_;
  std::unordered_set<std::string, Hash, std::equal_to<>> classes_;
  std::size_t class_bytes_ = 0;
  std::uint64_t fractions_ = 0;
  CellBuffers buffers_;
};

}  // namespace forebay::csv
