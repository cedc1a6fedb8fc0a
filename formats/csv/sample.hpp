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

// Leaves out blank rows. A row with flawed quotes is taken to end with its first line.
class RowSampler {
 public:
  RowSampler(std::string_view text, char delimiter)
      : rest_(text), delimiter_(delimiter), search_budget_bytes_(4 * text.size()) {}

  // The next `count` rows, or fewer at the end.
  std::vector<SampledRow> take(std::size_t count) {
    std::vector<SampledRow> rows;
    for (bool follows_blank = false; !rest_.empty() && rows.size() < count;) {
      SampledRow row =
          outline(search_budget_bytes_ > 0 ? rest_ : first_line(rest_), Quotes::special);
      if (row.is_flawed) {
        search_budget_bytes_ -= std::min(search_budget_bytes_, row.text.size());
        row = outline(rest_, Quotes::literal);
        row.is_flawed = !may_have_literal_quotes(delimiter_);
      }
      rest_.remove_prefix(past_terminator(rest_, row.text.size()));
      row.follows_blank = follows_blank;
      follows_blank = row.filled == 0;
      if (row.filled > 0) rows.push_back(row);
    }
    return rows;
  }

 private:
  [[nodiscard]] SampledRow outline(std::string_view text, Quotes quotes) const {
    SampledRow sampled{.text = {}, .quotes = quotes};
    const Row row = split_row(text, delimiter_, quotes, [&](std::size_t column, Cell cell) {
      if (trimmed(cell.text).empty()) return;
      ++sampled.filled;
      sampled.filled_end = column + 1;
    });
    sampled.text = row.text;
    sampled.cells = row.cells;
    sampled.is_flawed = row.flaw != Row::Flaw::none;
    return sampled;
  }

  std::string_view rest_;
  char delimiter_;
  // Bounds the search for closing quotes, which could otherwise take quadratic time.
  std::size_t search_budget_bytes_;
};

}  // namespace forebay::csv
