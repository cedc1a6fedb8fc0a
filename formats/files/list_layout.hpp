#pragma once

#include <optional>

#include "formats/csv/schema.hpp"
#include "formats/csv/table_options.hpp"

namespace forebay {

// How the lines of a list hold their paths and labels. In Caffe's, a line is a path, which may have
// blanks, and then its labels. In a table, one column has the paths.
class ListLayout {
 public:
  // Guesses from a list's first lines; nullopt unless most have a path. `is_list` means that the
  // user stated the format, so any name counts as a path.
  static std::optional<ListLayout> guess(std::string_view text, const csv::TableOptions& stated,
                                         bool is_list);

  // Decides which columns are the label, and returns a remark on the choice, or nothing. Throws
  // Error, naming `list`, if the choice is unclear.
  std::string choose_labels(const csv::TableOptions& stated, const std::string& list);

  [[nodiscard]] bool is_table() const { return delimiter_ != kBlanks; }
  // The paths in the first few lines.
  [[nodiscard]] std::vector<std::string> first_paths() const;
  [[nodiscard]] std::size_t labels() const { return label_columns_.size(); }
  [[nodiscard]] bool has_text_labels() const { return has_text_labels_; }
  [[nodiscard]] csv::Decimal decimal() const { return decimal_; }
  // The title and the header, which each file of a list may have.
  [[nodiscard]] const std::vector<std::string>& top_lines() const { return top_lines_; }
  // "a path and 2 labels"
  [[nodiscard]] std::string describe() const;

  // The path, and then the labels; empty if the line does not fit.
  [[nodiscard]] std::vector<std::string> parse(std::string_view line) const;

 private:
  static constexpr char kBlanks = '\0';

  ListLayout(char delimiter, std::size_t columns, std::size_t path_column)
      : delimiter_(delimiter), columns_(columns), path_column_(path_column) {}

  // Empty unless the line has the expected number of columns.
  [[nodiscard]] std::vector<std::string> split(std::string_view line) const;
  void take_sample(std::span<const std::string_view> lines, const csv::TableOptions& stated);
  [[nodiscard]] std::vector<std::size_t> guess_label_columns(std::vector<std::size_t> others,
                                                             const std::string& list) const;
  template <class Holds>
  [[nodiscard]] bool are_most(std::size_t column, Holds holds) const;

  char delimiter_;
  std::vector<csv::Column> columns_;
  std::size_t path_column_;
  std::vector<std::size_t> label_columns_;
  bool has_text_labels_ = false;
  csv::Decimal decimal_;
  std::vector<std::string> top_lines_;
  std::vector<std::vector<std::string>> sample_;
};

}  // namespace forebay
