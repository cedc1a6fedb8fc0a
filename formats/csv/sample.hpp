#pragma once

#include <vector>

#include "formats/csv/values.hpp"

// The first rows of a text, for guessing from.
namespace forebay::csv {

struct SampledRow {
  std::string_view text;
  Quotes quotes = Quotes::special;
  std::size_t cells = 0;
  std::size_t filled = 0;      // Cells that are not blank.
  std::size_t filled_end = 0;  // One past the last such cell.
  bool is_flawed = false;
  bool follows_blank = false;

  // Whether the row has at least `columns` cells, and any further ones are blank.
  [[nodiscard]] bool fits(std::size_t columns) const {
    return !is_flawed && cells >= columns && filled_end <= columns;
  }

  // Calls visit(column, text), as legible_text_of() gives it.
  template <class Visit>
  void for_each_text(char delimiter, std::string_view encoding, Visit visit) const {
    split_row(text, delimiter, quotes, [&](std::size_t column, Cell cell) {
      visit(column, legible_text_of(cell, encoding));
    });
  }
};

// The first row of `text`.
inline SampledRow sample_row(std::string_view text, char delimiter, Quotes quotes) {
  SampledRow sampled{.text = {}, .quotes = quotes};
  const Row row = split_row(text, delimiter, quotes, [&](std::size_t column, Cell cell) {
    if (trimmed(cell.text).empty()) return;
    ++sampled.filled;
    sampled.filled_end = column + 1;
  });
  sampled.text = row.text;
  sampled.cells = row.cells;
  sampled.is_flawed = row.flaw != Row::Flaw::none;
  return sampled;
}

// Up to `count` rows that are not blank. A row with flawed quotes is taken to end with its first
// line.
inline std::vector<SampledRow> first_rows(std::string_view text, char delimiter,
                                          std::size_t count) {
  // Bounds the search for closing quotes, which could otherwise take quadratic time.
  std::size_t search_budget_bytes = 4 * text.size();
  std::vector<SampledRow> rows;
  for (bool follows_blank = false; !text.empty() && rows.size() < count;) {
    SampledRow row =
        sample_row(search_budget_bytes > 0 ? text : first_line(text), delimiter, Quotes::special);
    if (row.is_flawed) {
      search_budget_bytes -= std::min(search_budget_bytes, row.text.size());
      row = sample_row(text, delimiter, Quotes::literal);
      row.is_flawed = !may_have_literal_quotes(delimiter);
    }
    text.remove_prefix(past_terminator(text, row.text.size()));
    row.follows_blank = follows_blank;
    follows_blank = row.filled == 0;
    if (row.filled > 0) rows.push_back(row);
  }
  return rows;
}

}  // namespace forebay::csv
