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
  // Nobody has been told yet that its whole numbers may not fit a float32.
  bool warns_of_rounding = false;
  std::uint64_t place = 0;  // The columns of a field come in the order of these.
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
  bool is_literal = false;  // In version 1, each spelling of a category was one of its own.

  // One spelling for "12.0" and "12", and for both forms of an accent. It may last only until this
  // thread's next call. With `is_ascii`, the text is known to have no accents.
  [[nodiscard]] std::string_view category(std::string_view text, bool is_ascii = false) const {
    return is_literal ? text : without_point_zero(is_ascii ? text : composed(text), decimal);
  }
  // In the order of their field.
  [[nodiscard]] std::vector<std::size_t> columns_of(Role role) const;
  // "column 3 ('price')", for column 2.
  [[nodiscard]] std::string describe(std::size_t column) const;

  [[nodiscard]] std::string serialize() const;
  static Schema parse(std::string_view stored);
};

// Gives "label", "continuous" and "categorical", or those that have columns, for rows that the scan
// has passed. `dataset` is for its warnings, and `notes` must outlive it.
std::unique_ptr<Decoder> make_row_decoder(Schema schema, std::string dataset, Notes& notes);

}  // namespace forebay::csv
