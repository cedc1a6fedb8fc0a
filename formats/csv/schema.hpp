#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/encoding.hpp"
#include "base/notes.hpp"
#include "formats/csv/values.hpp"
#include "formats/fields/decoder.hpp"

namespace forebay::csv {

enum class Role { ignored, label, continuous, categorical };

struct Column {
  std::string name;  // Empty if it has none.
  Role role = Role::ignored;
  // Warn when one of its whole numbers does not fit a float32.
  bool warns_of_rounding = false;
  std::uint64_t place = 0;  // The sort key of the column within its field.
};

enum class LabelType { whole, real, text };

// All that decoding needs. It is stored with the index.
struct Schema {
  char delimiter = ',';
  Decimal decimal;
  std::string encoding;  // It extends ASCII.
  std::vector<Column> columns;
  LabelType label_type = LabelType::whole;
  std::vector<std::string> classes;  // Of a text label; sorted.
  bool is_literal = false;  // Set for version 1, where each spelling of a category was distinct.

  // Normalises a category, so that "12.0" equals "12" and both forms of an accent agree. The result
  // may last only until this thread's next call. `is_ascii` promises that the text has no accents.
  [[nodiscard]] std::string_view category(std::string_view text, bool is_ascii = false) const {
    return is_literal ? text : without_point_zero(is_ascii ? text : composed(text), decimal);
  }
  // The columns that have `role`, in their order within the field.
  [[nodiscard]] std::vector<std::size_t> columns_of(Role role) const;
  // "column 3 ('price')", for column 2.
  [[nodiscard]] std::string describe(std::size_t column) const;

  [[nodiscard]] std::string serialize() const;
  static Schema parse(std::string_view stored);
};

// Delivers those of "label", "continuous" and "categorical" that have columns, for rows that the
// scan accepted. Warnings name `dataset`. `notes` must outlive the decoder.
std::unique_ptr<Decoder> make_row_decoder(Schema schema, std::string dataset, Notes& notes);

}  // namespace forebay::csv
