#include "formats/files/list_layout.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/encoding.hpp"
#include "base/url.hpp"
#include "formats/csv/names.hpp"
#include "formats/csv/selection.hpp"
#include "formats/fields/names.hpp"
#include "formats/fields/splits.hpp"

namespace forebay {
namespace {

using Lines = std::span<const std::string_view>;

constexpr std::size_t kMostSampledLines = 256;
constexpr std::string_view kTableMarks = "\t;|,";

bool is_any_number(std::string_view text) {
  return csv::parse_number(text, {'.'}) || csv::parse_number(text, {','});
}

bool is_named_like_sample(std::string_view path) {
  return !is_url(path) &&
         (is_named_like_image(path) ||
          is_one_of(extension_of(path), {"wav", "flac", "mp3", "ogg", "mp4", "avi", "npy", "npz",
                                         "pt", "dcm", "nii", "heic"}));
}

// Removes the last word of a line, and the blanks before it.
std::string_view take_last_word(std::string_view& line) {
  const std::size_t blank = line.find_last_of(" \t");
  if (blank == std::string_view::npos) return {};
  return std::exchange(line, trimmed(line.substr(0, blank))).substr(blank + 1);
}

// How many labels follow the path; nullopt unless the line is in Caffe's form, "a/b.jpg 3".
std::optional<std::size_t> count_labels(std::string_view line, bool is_list) {
  std::string_view path = line;
  std::size_t numbers = 0;
  for (std::string_view rest = line; is_any_number(take_last_word(rest)); path = rest) ++numbers;
  if (numbers == 0 && !is_named_like_sample(path)) {
    take_last_word(path);
    numbers = is_named_like_sample(path) ? 1 : 0;
  }
  if (!is_list && path.find_first_of(kTableMarks) != std::string_view::npos) return std::nullopt;
  if (is_named_like_sample(path)) return numbers;
  const bool has_extension = !letter_runs(extension_of(path)).empty();
  const bool could_be_path = is_list || path.find_first_of("./") != std::string_view::npos;
  if (numbers == 0 || !could_be_path || is_any_number(path)) return std::nullopt;
  return has_extension ? numbers : 1;  // A name may end in a number.
}

std::vector<std::string> cells_of(std::string_view line, char delimiter) {
  std::vector<std::string> cells;
  csv::split_row(line, delimiter, csv::Quotes::special, [&](std::size_t, csv::Cell cell) {
    cells.push_back(csv::legible_text_of(cell, kUtf8));
  });
  return cells;
}

// The value that at least half of the lines give, leaving a line or two for a header.
template <class Value>
std::optional<Value> usual(const std::map<Value, std::size_t>& counts, Lines lines) {
  const auto best = std::ranges::max_element(counts, {}, [](auto& count) { return count.second; });
  const bool is_usual = best != counts.end() && 2 * best->second + 2 > lines.size();
  return is_usual ? std::optional(best->first) : std::nullopt;
}

// The index of the column of paths, and the number of columns.
std::optional<std::pair<std::size_t, std::size_t>> find_path_column(Lines lines, char delimiter) {
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> counts;
  for (const std::string_view line : lines) {
    const std::vector<std::string> cells = cells_of(line, delimiter);
    const auto path = std::ranges::find_if(cells, is_named_like_sample);
    if (path != cells.end() && (cells.size() > 1 || line.starts_with('"')))
      ++counts[{path - cells.begin(), cells.size()}];
  }
  return usual(counts, lines);
}

std::vector<std::string_view> first_lines(std::string_view text, const csv::TableOptions& stated) {
  std::vector<std::string_view> lines;
  for (std::uint32_t number = 0; !text.empty() && lines.size() < kMostSampledLines; ++number) {
    const std::string_view line = trimmed(csv::first_line(text));
    text = csv::after_first_line(text);
    if (!line.empty() && number >= stated.skip_lines.value_or(0)) lines.push_back(line);
  }
  return lines;
}

}  // namespace

std::optional<ListLayout> ListLayout::guess(std::string_view text, const csv::TableOptions& stated,
                                            bool is_list) {
  const std::vector<std::string_view> lines = first_lines(text, stated);
  const auto as_caffes = [&](bool takes_any_name) -> std::optional<ListLayout> {
    std::map<std::size_t, std::size_t> counts;
    for (const std::string_view line : lines) {
      if (const auto labels = count_labels(line, takes_any_name)) ++counts[*labels];
    }
    const std::optional<std::size_t> labels = usual(counts, lines);
    if (!labels || stated.delimiter.value_or(' ') != ' ') return std::nullopt;
    return ListLayout(kBlanks, 1 + *labels, 0);
  };
  std::optional<ListLayout> layout = as_caffes(false);
  for (const char delimiter :
       stated.delimiter ? std::string(1, *stated.delimiter) : std::string(kTableMarks)) {
    if (const auto found = layout ? std::nullopt : find_path_column(lines, delimiter))
      layout = ListLayout(delimiter, found->second, found->first);
  }
  if (!layout && is_list) layout = as_caffes(true);
  if (layout) layout->take_sample(lines, stated);
  return layout && !layout->sample_.empty() ? layout : std::nullopt;
}

void ListLayout::take_sample(Lines lines, const csv::TableOptions& stated) {
  decimal_ = {stated.decimal.value_or(delimiter_ == ';' ? ',' : '.')};
  const auto has_path = [&](std::string_view line) {
    const std::vector<std::string> cells = split(line);
    if (cells.empty()) return is_named_like_sample(line.substr(0, line.find_first_of(" \t;|,")));
    return is_named_like_sample(cells[path_column_]) ||
           (!is_table() && is_any_number(cells.back()) && !line.starts_with('#'));
  };
  const auto first = stated.header == false ? lines.begin() : std::ranges::find_if(lines, has_path);
  top_lines_.assign(lines.begin(), first);
  const std::vector<std::string> names = split(top_lines_.empty() ? "" : top_lines_.back());
  for (std::size_t column = 0; column < names.size(); ++column)
    columns_[column].name = names[column];
  for (const std::string_view line : Lines(first, lines.end())) {
    if (std::vector<std::string> cells = split(line); !cells.empty())
      sample_.push_back(std::move(cells));
  }
  // Between semicolons, a point is still the mark if any number has one.
  for (const std::vector<std::string>& cells : sample_) {
    const auto has_point = [](auto& cell) {
      return cell.find('.') != std::string::npos && is_any_number(cell);
    };
    if (!stated.decimal && std::ranges::any_of(cells, has_point)) decimal_.mark = '.';
  }
}

template <class Holds>
bool ListLayout::are_most(std::size_t column, Holds holds) const {
  const auto count =
      std::ranges::count_if(sample_, [&](auto& cells) { return holds(cells[column]); });
  return 2 * count >= std::ssize(sample_);
}

std::string ListLayout::choose_labels(const csv::TableOptions& stated, const std::string& list) {
  const std::vector<std::size_t> ignored =
      csv::Selection("ignore", columns_, list).many(stated.ignore);
  std::vector<std::size_t> others;
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    if (column == path_column_ || std::ranges::count(ignored, column) > 0) continue;
    std::set<Split> splits;
    for (const std::vector<std::string>& cells : sample_)
      splits.insert(split_of_word(cells[column]));
    if (splits.size() > 1 && !splits.contains(Split::unnamed)) {
      throw DataError(fmt::format(
          "{}: column {} tells splits apart, and all rows would be read; save each split "
          "to a file of its own, or name the column in `ignore`",
          list, column + 1));
    }
    others.push_back(column);
  }
  if (stated.label.empty()) {
    label_columns_ = guess_label_columns(others, list);
  } else if (stated.label == "label" && others.size() == 1) {
    label_columns_ = others;  // "label" is also the delivered field's name.
  } else if (stated.label != "none") {
    label_columns_ = csv::Selection("label", columns_, list).many(stated.label);
  }
  const auto is_number = [&](const std::string& cell) {
    return csv::parse_number(cell, decimal_).has_value();
  };
  has_text_labels_ = labels() == 1 && !are_most(label_columns_[0], is_number);
  const auto is_like_numbers = [](const std::string& cell) {
    return cell.find_first_not_of("0123456789 ,.;-[]") == std::string::npos ||
           is_named_like_sample(cell);
  };
  if (has_text_labels_ && are_most(label_columns_[0], is_like_numbers)) {
    throw DataError(fmt::format(
        "{}: its labels, such as {}, are neither numbers nor names of classes; give each number a "
        "column of its own, set `decimal` if they have a decimal comma, or set `label` to another "
        "column or to none",
        list, quote(sample_[0][label_columns_[0]])));
  }
  if (others.size() <= labels()) return "";
  return fmt::format("{} of its columns are neither the path nor the label, and are not read",
                     others.size() - labels());
}

std::vector<std::size_t> ListLayout::guess_label_columns(std::vector<std::size_t> others,
                                                         const std::string& list) const {
  const bool has_header = !columns_[path_column_].name.empty();
  std::vector<std::size_t> named;
  std::ranges::copy_if(others, std::back_inserter(named), [&](std::size_t column) {
    const std::string name = lower_case(columns_[column].name);
    return csv::is_label_name(name) && (name != "y" || others.size() == 1);
  });
  if (named.size() == 1) return named;
  // MXNet's .lst starts with each record's number, as pandas's tables do.
  std::erase_if(others, [&](std::size_t column) {
    const std::string& name = columns_[column].name;
    return has_header ? name.empty() ||
                            is_one_of(lower_case(name), {"id", "index", "unnamed: 0", "image_id"})
                      : column == 0 && columns_.size() > 2 && extension_of(list) == "lst";
  });
  const auto is_flag = [](const std::string& cell) {
    return is_one_of(cell, {"0", "1", "-1", "0.0", "1.0"});
  };
  const auto is_sentence = [](const std::string& cell) {
    return std::ranges::count(cell, ' ') > 2;
  };
  const bool are_sure = std::ranges::all_of(others, [&](std::size_t column) {
    if (others.size() == 1) {
      return !are_most(column, is_sentence) &&
             !is_one_of(lower_case(columns_[column].name),
                        {"text", "caption", "prompt", "fold", "kfold", "group", "width", "height",
                         "size", "duration"});
    }
    if (has_header)
      return std::ranges::all_of(sample_, [&](auto& cells) { return is_flag(cells[column]); });
    return are_most(column, is_any_number) &&
           (column > path_column_ || extension_of(list) == "lst");
  });
  if (are_sure) return others;
  throw DataError(
      fmt::format("{}: it lists files in column {}, and no other is plainly the label; set `label` "
                  "to one or several, or to none; or set `format` to csv to read it as a table",
                  list, path_column_ + 1));
}

std::vector<std::string> ListLayout::first_paths() const {
  constexpr std::size_t kMostPaths = 8;
  std::vector<std::string> paths;
  for (const auto& cells : std::span(sample_).first(std::min(sample_.size(), kMostPaths)))
    paths.push_back(cells[path_column_]);
  return paths;
}

std::string ListLayout::describe() const {
  if (is_table()) return fmt::format("a row of {} columns", columns_.size());
  return columns_.size() == 2 ? "a path, a blank and a label"
                              : fmt::format("a path and {} labels", columns_.size() - 1);
}

std::vector<std::string> ListLayout::split(std::string_view line) const {
  std::vector<std::string> cells(columns_.size());
  if (is_table()) {
    cells = cells_of(line, delimiter_);
    // Lines are trimmed, which also removes the tabs before empty last cells.
    if (delimiter_ == '\t' && cells.size() < columns_.size()) cells.resize(columns_.size());
    if (cells.size() != columns_.size()) cells.clear();
    return cells;
  }
  for (std::size_t column = cells.size(); --column > 0;) {
    if ((cells[column] = take_last_word(line)).empty()) return {};
  }
  cells[0] = line;
  return cells;
}

std::vector<std::string> ListLayout::parse(std::string_view line) const {
  std::vector<std::string> cells = split(line);
  if (cells.empty() || cells[path_column_].empty()) return {};
  std::vector<std::string> parsed{cells[path_column_]};
  for (const std::size_t column : label_columns_) parsed.push_back(cells[column]);
  return parsed;
}

}  // namespace forebay
