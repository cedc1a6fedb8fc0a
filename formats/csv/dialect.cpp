#include "formats/csv/dialect.hpp"

#include <fmt/format.h>

#include <functional>
#include <map>
#include <span>
#include <unordered_set>

#include "base/encoding.hpp"
#include "forebay/error.hpp"
#include "formats/csv/names.hpp"

namespace forebay::csv {
namespace {

constexpr std::size_t kMostTitleRows = 100;
constexpr std::size_t kTrialRows = 4 * kMostTitleRows;

using Rows = std::span<const SampledRow>;
using Texts = std::vector<std::string>;

bool is_number(std::string_view text) {
  return parse_number(text, {'.', true}) || parse_number(text, {',', true});
}

// Excel's first line "sep=;".
std::optional<char> declared_delimiter(std::string_view head) {
  std::string_view line = first_line(head);
  if (line.size() == 7 && line.front() == '"' && line.back() == '"') line = line.substr(1, 5);
  if (line.size() < 5 || lower_case(line.substr(0, 4)) != "sep=") return std::nullopt;
  return trimmed(line.substr(5)).empty() ? std::optional(line[4]) : std::nullopt;
}

std::string_view after_skipped_lines(std::string_view head, const TableOptions& stated) {
  std::uint32_t lines = stated.skip_lines.value_or(declared_delimiter(head) ? 1 : 0);
  for (; lines > 0 && !head.empty(); --lines) head = after_first_line(head);
  return head;
}

// The commonest number of cells above one, if enough rows have it. Titles have one.
std::size_t usual_width(Rows rows) {
  std::map<std::size_t, std::size_t> counts;
  for (const SampledRow& row : rows) counts[row.cells] += row.is_flawed ? 0 : 1;
  std::size_t usual = 1;
  std::size_t most = std::max<std::size_t>(1, counts[1] / 8);
  for (const auto& [cells, count] : counts) {
    if (cells == 1 || count < most) continue;
    usual = cells;
    most = count;
  }
  return usual;
}

// The right delimiter gives rows of one width, from the first on. And it leaves numbers whole,
// which decides for "1,5;2,5".
double score_of(char delimiter, std::string_view text) {
  const std::vector<SampledRow> rows = first_rows(text, delimiter, kTrialRows);
  const std::size_t width = usual_width(rows);
  if (width == 1) return 0;
  double agreeing = 0;
  double numbers = 0;
  for (const SampledRow& row : rows) {
    if (row.cells != width || row.is_flawed) continue;
    ++agreeing;
    row.for_each_text(delimiter, kUtf8, [&](std::size_t /*column*/, const std::string& cell) {
      numbers += is_number(cell) ? 1 : 0;
    });
  }
  const double numeric_share = numbers / (agreeing * static_cast<double>(width));
  const double agreeing_share = agreeing / static_cast<double>(rows.size());
  // Prose has spaces too, so a space needs rows that are mostly numbers and mostly agree.
  if (delimiter == ' ' && (numeric_share < 0.5 || agreeing_share < 0.5)) return 0;
  return agreeing_share * (2 + numeric_share) + (rows.front().cells == width ? 0.5 : 0);
}

char guess_delimiter(std::string_view text, const TableOptions& stated) {
  char best = stated.decimal == ',' ? ';' : ',';
  double best_score = 0;
  for (const char delimiter : {'\t', ';', ',', '|'}) {
    const double score = score_of(delimiter, text);
    if (score <= best_score) continue;
    best = delimiter;
    best_score = score;
  }
  return best_score == 0 && score_of(' ', text) > 0 ? ' ' : best;
}

std::vector<bool> find_numeric_columns(Rows rows, const Dialect& dialect) {
  std::vector<int> numbers(dialect.columns);
  std::vector<int> words(dialect.columns);
  for (const SampledRow& row : rows) {
    if (!row.fits(dialect.columns)) continue;
    row.for_each_text(dialect.delimiter, kUtf8, [&](std::size_t column, const std::string& text) {
      if (!is_missing_number(text)) ++(is_number(text) ? numbers : words)[column];
    });
  }
  std::vector<bool> is_numeric(dialect.columns);
  for (std::size_t column = 0; column < dialect.columns; ++column)
    is_numeric[column] = numbers[column] > 0 && numbers[column] >= words[column];
  return is_numeric;
}

Texts texts_of(const SampledRow& row, const Dialect& dialect, const TableOptions& stated) {
  Texts texts;
  row.for_each_text(dialect.delimiter, stated.encoding, [&](std::size_t column, std::string text) {
    // One cell past the limit is enough to show that the row does not fit.
    if (column < std::min(std::max(dialect.columns, row.filled_end), kMostColumns + 1))
      texts.push_back(std::move(text));
  });
  return texts;
}

// As in "0,1,2", or in "name,2019,2020,2021".
bool counts_up(const Texts& texts, std::size_t least_columns = 3) {
  if (texts.size() < least_columns) return false;
  const std::optional<std::int32_t> first = parse_count(texts[1]);
  if (!first || (*first > 1 && *first < 1900)) return false;
  for (std::size_t column = 2; column < texts.size(); ++column) {
    if (parse_count(texts[column]) != *first + static_cast<std::int32_t>(column) - 1) return false;
  }
  return !is_number(texts[0]) || parse_count(texts[0]) == *first - 1;
}

// A header has words where the rows have numbers. Nullopt if there is nothing to go by.
std::optional<bool> is_header_by_numbers(const Texts& texts, const Dialect& dialect) {
  if (texts[0].empty() && counts_up(texts) && texts[1] == "0") return true;  // From pandas.
  std::size_t words = 0;
  std::size_t numbers = 0;
  for (std::size_t column = 0; column < std::min(texts.size(), dialect.columns); ++column) {
    const std::string& text = texts[column];
    if (!dialect.is_numeric[column] || is_missing_number(text)) continue;
    if (is_label_name(text) || is_id_name(text)) return true;
    ++(is_number(text) ? numbers : words);
  }
  return words + numbers == 0 ? std::nullopt : std::optional(words > numbers);
}

// For a table of words. A header's cells are never missing, do not recur below, and are not shaped
// like the codes below. Nullopt if nothing shows whether they are names or values.
std::optional<bool> is_header_by_words(const Texts& texts, Rows below, const Dialect& dialect,
                                       const TableOptions& stated) {
  const auto is_name = [&](const std::string& text) {
    return is_label_name(text) || is_id_name(text) || (!text.empty() && text == stated.label);
  };
  if (std::ranges::any_of(texts, is_name)) return true;
  bool is_value = std::any_of(texts.begin() + 1, texts.end(), is_missing);
  const auto is_code = [](const std::string& text) {
    return text.find_first_of("0123456789") != std::string::npos;
  };
  for (const SampledRow& row : below) {
    row.for_each_text(
        dialect.delimiter, stated.encoding, [&](std::size_t column, const std::string& text) {
          if (column >= texts.size() || text.size() != texts[column].size() || text.empty()) return;
          is_value |= text == texts[column] || (is_code(text) && is_code(texts[column]));
        });
  }
  return is_value ? std::optional(false) : std::nullopt;
}

// A spreadsheet pads a title to the table's width.
bool is_full(const SampledRow& row, std::size_t columns) {
  return row.fits(columns) && 2 * row.filled > columns &&
         (row.filled > 2 || row.filled_end == columns);
}

// How many rows are a title, where no header shows the table's start. It must not take a ragged
// first row for one.
std::size_t count_title_rows(Rows rows, std::size_t first_full, const Dialect& dialect,
                             const TableOptions& stated) {
  for (std::size_t i = 0; i < first_full; ++i) {
    const SampledRow& row = rows[i];
    const std::string first = texts_of(row, dialect, stated).front();
    const bool is_set_apart = rows[first_full].follows_blank && !row.fits(dialect.columns);
    const bool is_lone = row.filled == 1 && (row.cells == 1 || dialect.is_numeric[0] ||
                                             rows[first_full].follows_blank);
    if (is_missing_number(first) || is_number(first)) return i;
    if (!is_set_apart && !is_lone && !first.starts_with('#')) return i;
  }
  return first_full;
}

// `is_header` says whether a row is a header, given the rows below it.
Preamble find_preamble_by(std::string_view head, Rows rows, const Dialect& dialect,
                          const TableOptions& stated,
                          const std::function<bool(const Texts& first, Rows below)>& is_header) {
  Preamble preamble;
  preamble.text = head.substr(0, head.size() - after_skipped_lines(head, stated).size());
  preamble.skipped_lines = count_line_breaks(preamble.text);
  if (rows.empty()) return preamble;
  const auto has_header_at = [&](std::size_t i) {
    return is_header(texts_of(rows[i], dialect, stated), rows.subspan(i + 1));
  };

  const Rows candidates = rows.first(std::min(rows.size(), kMostTitleRows + 1));
  const auto full = std::ranges::find_if(
      candidates, [&](const SampledRow& row) { return is_full(row, dialect.columns); });
  std::size_t start = stated.skip_lines || full == candidates.end() ? 0 : full - candidates.begin();
  if (start > 0) {
    const bool is_sure =
        is_header_by_numbers(texts_of(rows[start], dialect, stated), dialect) == true;
    if (!is_sure) start = count_title_rows(rows, start, dialect, stated);
  }
  const SampledRow& first = rows[start];
  if (start > 0) preamble.title = rows[0].text;
  preamble.text = {head.data(), first.text.data()};
  preamble.skipped_lines = count_line_breaks(preamble.text);
  if (!(stated.header ? *stated.header : has_header_at(start))) return preamble;

  preamble.header = first.text;
  preamble.text = head.substr(0, past_terminator(head, preamble.text.size() + first.text.size()));
  preamble.names = texts_of(first, dialect, stated);
  if (preamble.names[0].starts_with("# ")) preamble.names[0].erase(0, 2);  // From numpy.savetxt.
  return preamble;
}

bool guess_header(const Texts& first, Rows below, const Dialect& dialect,
                  const TableOptions& stated, const std::string& file, Findings& findings) {
  std::optional<bool> verdict = is_header_by_numbers(first, dialect);
  if (!verdict) verdict = is_header_by_words(first, below, dialect, stated);
  const bool has_fractions =
      !below.empty() && std::ranges::count(below[0].text, '.') >= std::ssize(first);
  // pandas numbers a matrix's columns. Above whole numbers, a short such row may be a record.
  const bool are_numbered = verdict == false && counts_up(first, has_fractions ? 2 : 3);
  if (are_numbered && first[0] == "0" && (has_fractions || first.size() > 4) &&
      !stated.is_version_1)
    return true;
  if (!verdict || are_numbered) {
    findings.doubts.push_back(fmt::format(
        "{}: its first row, {}, could be a header or a record; set `header` to yes or no", file,
        quote(fmt::to_string(fmt::join(first, ",")))));
  }
  return verdict.value_or(true);
}

}  // namespace

bool has_rows(std::string_view head, const TableOptions& stated) {
  return after_skipped_lines(head, stated).find_first_not_of(" \t\r\n,;") != std::string_view::npos;
}

Dialect guess_dialect(std::string_view head, const TableOptions& stated, const std::string& file,
                      Findings& findings) {
  const std::string_view text = after_skipped_lines(head, stated);
  const std::optional<char> known = stated.delimiter ? stated.delimiter : declared_delimiter(head);
  Dialect dialect;
  dialect.delimiter = known ? *known : guess_delimiter(text, stated);
  const std::vector<SampledRow> rows = first_rows(text, dialect.delimiter, kSampleRows);
  const std::size_t width = usual_width(rows);
  if (width > kMostColumns) {
    throw DataError(
        fmt::format("{}: it has {} columns, which is past the limit of {}; check "
                    "`delimiter`, or save rows so wide as a NumPy array",
                    file, width, kMostColumns));
  }
  dialect.columns = 1;
  for (const SampledRow& row : rows) {
    if (row.cells <= width) dialect.columns = std::max(dialect.columns, row.filled_end);
  }
  dialect.trailing_cells = width - dialect.columns;
  dialect.is_numeric = find_numeric_columns(rows, dialect);
  if (dialect.delimiter == ' ' && !rows.empty() && rows.back().filled < rows.back().filled_end) {
    findings.doubts.push_back(fmt::format(
        "{}: its columns are aligned with runs of blanks; save it with one delimiter between cells",
        file));
  }
  if (width == 1)
    findings.remarks.emplace_back(
        "the table has one column; if it should have more, set `delimiter`");

  Preamble preamble =
      find_preamble_by(head, rows, dialect, stated, [&](const Texts& first, Rows below) {
        return guess_header(first, below, dialect, stated, file, findings);
      });
  if (!preamble.header.empty() && preamble.names.size() != dialect.columns) {
    throw DataError(fmt::format(
        "{}: line {} names {} column{}, but most rows have {}; correct it, or set `skip-lines` to "
        "the number of lines above the table",
        file, preamble.skipped_lines + 1, preamble.names.size(),
        preamble.names.size() == 1 ? "" : "s", dialect.columns));
  }
  dialect.names = std::move(preamble.names);
  return dialect;
}

Preamble find_preamble(std::string_view head, const Dialect& dialect, const TableOptions& stated) {
  const std::vector<SampledRow> rows =
      first_rows(after_skipped_lines(head, stated), dialect.delimiter, kMostTitleRows + 1);
  return find_preamble_by(head, rows, dialect, stated, [&](const Texts& first, Rows /*below*/) {
    if (is_header_by_numbers(first, dialect) == true) return true;
    std::unordered_set<std::string> names;
    for (const std::string& name : dialect.names) {
      if (!name.empty() && !is_number(name)) names.insert(lower_case(name));
    }
    const std::size_t known = std::ranges::count_if(
        first, [&](const std::string& text) { return names.contains(lower_case(text)); });
    return 2 * known >= first.size() || are_same_names(first, dialect.names);
  });
}

bool are_same_names(const std::vector<std::string>& some, const std::vector<std::string>& others) {
  return std::ranges::equal(some, others, {}, lower_case, lower_case);
}

}  // namespace forebay::csv
