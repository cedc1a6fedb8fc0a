#include "formats/csv/table_scan.hpp"

#include "base/encoding.hpp"
#include "forebay/error.hpp"

namespace forebay::csv {
namespace {

// Short enough to leave the reader most of its ring for reading ahead.
constexpr std::uint64_t kWindowBytes = 128 * kKiB;
constexpr std::string_view kNotText = "it has bytes that are no text in its encoding";

struct ScannedRow : Row {
  Cell label;
  bool has_surplus = false;  // A value past the table's columns.
};

class RowWalk {
 public:
  RowWalk(std::size_t file, const TableRules& rules, TableTally& tally, Scan& scan)
      : files_(scan.format().files()),
        stated_(rules.stated),
        dialect_(rules.dialect),
        schema_(rules.schema),
        keeps_blank_rows_(rules.keeps_blank_rows()),
        scan_(scan),
        tally_(tally),
        file_(file),
        end_(files_.extent(file).end()),
        offset_(files_.extent(file).offset) {}

  void run() {
    if (offset_ < end_) pass_preamble();
    while (offset_ < end_) pass_row();
  }

 private:
  void look(std::uint64_t bytes) {
    window_ =
        as_text(scan_.reader().peek(offset_, std::min({bytes, kLongestRowBytes, end_ - offset_})));
  }
  [[nodiscard]] bool sees_end() const { return offset_ + window_.size() == end_; }
  void advance(std::size_t bytes, std::size_t lines) {
    window_.remove_prefix(bytes);
    offset_ += bytes;
    line_ += lines;
  }

  void pass_preamble() {
    look(kLongestRowBytes);
    line_ = 1;
    if (const auto marked = marked_encoding(window_); !marked.empty() && marked != stated_.encoding)
      fail(fmt::format(
          "it has the byte-order mark of {0}, but is read as {1}; save all files alike, "
          "and set `encoding` to match",
          marked, stated_.encoding));
    if (window_.starts_with(kUtf8Bom)) advance(kUtf8Bom.size(), 0);

    const Preamble preamble = find_preamble(window_, dialect_, stated_);
    if (!tally_.skipped_lines && has_rows(window_, stated_))
      tally_.skipped_lines = preamble.skipped_lines;
    if (!preamble.header.empty() && !are_same_names(preamble.names, dialect_.names))
      fail_on_names(preamble);
    if (!preamble.title.empty()) {
      remark_once(tally_.title_remark,
                  fmt::format("{} is taken as a title, and left out with all up to line {}; set "
                              "`skip-lines` to be sure",
                              shown(preamble.title), preamble.skipped_lines));
    }
    if (!is_text(preamble.header))
      fail(fmt::format("line {}: {}; {}", preamble.skipped_lines + 1, kNotText, kAdviceOnEncoding));
    header_ = preamble.header;
    const Row header =
        split_row(header_, dialect_.delimiter, Quotes::special, [](std::size_t, Cell) {});
    most_cells_ = std::max(dialect_.columns + dialect_.trailing_cells, header.cells);
    advance(preamble.text.size(), count_line_breaks(preamble.text));
  }

  [[nodiscard]] ScannedRow split(std::string_view text, Quotes quotes) const {
    const std::size_t columns = schema_.columns.size();
    const std::size_t label_column = labels_.column();
    Cell label;
    bool has_surplus = false;
    const Row row = split_row(text, dialect_.delimiter, quotes, [&](std::size_t column, Cell cell) {
      if (column == label_column) label = cell;
      if (column >= columns) has_surplus |= !trimmed(cell.text).empty();
    });
    return {row, label, has_surplus};
  }

  // The row at the offset, with the window widened until it shows the terminator, if it can.
  ScannedRow next_row() {
    while (true) {
      const ScannedRow row =
          split(offset_ < single_lines_end_ ? first_line(window_) : window_, Quotes::special);
      const std::size_t end =
          row.flaw == Row::Flaw::none
              ? row.text.size()
              : row.text.size() + first_line(window_.substr(row.text.size())).size();
      if (end + 1 < window_.size() || sees_end() || window_.size() == kLongestRowBytes) return row;
      look(std::max(kWindowBytes, 2 * window_.size()));
    }
  }

  void pass_row() {
    ScannedRow row = next_row();
    if (!is_sound(row) && !is_blank(row)) {
      // Only the row's first line is rejected, or a stray quote would take good rows with it. The
      // other lines are then parsed singly, which keeps the time linear.
      if (row.has_line_breaks) single_lines_end_ = offset_ + row.text.find_last_of("\n\r");
      const ScannedRow line = split(window_, Quotes::literal);
      if (!may_have_literal_quotes(dialect_.delimiter) || !is_sound(line))
        return reject_line(row, line.text);
      row = line;
    }
    // pandas writes a row of missing values as its delimiters alone; or as "", in one column.
    const bool is_empty_row =
        is_blank(row) && is_sound(row) && (row.cells > 1 || row.text == R"("")");
    tally_.blank_rows += is_empty_row ? 1 : 0;
    if (is_blank(row) ? is_empty_row && keeps_blank_rows_ : !repeats_header(row.text)) take(row);
    advance(past_terminator(window_, row.text.size()),
            1 + (row.has_line_breaks ? count_line_breaks(row.text) : 0));
  }

  // A last row that starts with "Total". If an earlier row does too, "Total" is a category.
  bool is_row_of_totals(std::string_view text) {
    if (text.size() < 6 || ((text[0] | ' ') != 't' && (text[0] | ' ') != 'g' && text[0] != '"'))
      return false;
    const std::string first = lower_case(forebay::trimmed(
        text.substr(0, std::min<std::size_t>(16, text.find(dialect_.delimiter))), "\": "));
    return is_one_of(first, {"total", "totals", "grand total"}) &&
           !std::exchange(tally_.has_totals, true) && end_ - offset_ <= text.size() + 4 &&
           !stated_.is_version_1;
  }

  void take(const ScannedRow& row) {
    if (is_row_of_totals(row.text)) {
      tally_.has_rejected_totals = true;
      return reject({"it is a row of totals", "remove it"});
    }
    const bool ends_file = offset_ + row.text.size() == end_;
    if (ends_file && files_.cut_files().contains(file_))
      return reject({"the file is cut short within it", "copy the file again"});
    if (!is_text(row.text)) {
      return reject(
          {fmt::format("{}{}", kNotText, ends_file ? ", or the file is cut within a letter" : ""),
           std::string(kAdviceOnEncoding)});
    }
    if (const std::optional<BadRecord> bad = labels_.add(row.label)) return reject(*bad);
    if (labels_.is_past_limit()) {
      fail(fmt::format(
          "by line {}, the label in {} is past the limit of {} classes, or of {} MiB for "
          "their names; set `label` to another column or to none",
          line_, schema_.describe(labels_.column()), LabelCollector::kMostClasses,
          LabelCollector::kMostClassBytes / kMiB));
    }
    scan_.append({offset_, row.text.size()});
  }

  [[nodiscard]] bool is_too_long(std::string_view text) const {
    return text.size() == window_.size() && !sees_end();
  }

  [[nodiscard]] bool is_sound(const ScannedRow& row) const {
    return row.flaw == Row::Flaw::none && row.cells >= schema_.columns.size() &&
           row.cells <= most_cells_ && !row.has_surplus && !is_too_long(row.text) &&
           !(row.has_line_breaks && joins_rows(row.text));
  }

  [[nodiscard]] bool is_blank(const Row& row) const {
    constexpr char kDosEnd = '\x1A';
    const auto is_filler = [&](char letter) {
      return letter == dialect_.delimiter || is_space(letter) || letter == '"' || letter == kDosEnd;
    };
    // Three quotes in a row mean that a cell holds a quote, and so is not blank.
    return std::ranges::all_of(row.text, is_filler) && row.flaw == Row::Flaw::none &&
           row.text.find(R"(""")") == std::string_view::npos && !is_too_long(row.text);
  }

  // Whether each line is a row by itself, as between two stray quotes in one column.
  [[nodiscard]] bool joins_rows(std::string_view text) const {
    bool has_evidence = dialect_.columns > 2;
    for (; !text.empty(); text = after_first_line(text)) {
      bool fits = true;
      const Row line =
          split_row(text, dialect_.delimiter, Quotes::literal, [&](std::size_t column, Cell cell) {
            if (column >= dialect_.columns || !dialect_.is_numeric[column]) return;
            const std::string_view value = trimmed(cell.text);
            has_evidence = true;
            fits &= is_missing_number(value) || parse_number(value, schema_.decimal);
          });
      if (line.text.empty()) continue;
      if (!fits || line.cells < dialect_.columns || line.cells > most_cells_) return false;
    }
    return has_evidence;
  }

  // Concatenated files repeat their header.
  bool repeats_header(std::string_view text) {
    if (text.starts_with(kUtf8Bom)) text.remove_prefix(kUtf8Bom.size());
    if (header_.empty() || text != header_) return false;
    if (tally_.header_remark.empty()) {
      remark_once(tally_.header_remark,
                  fmt::format("line {} repeats the header; such lines are left out", line_));
    }
    return true;
  }

  // Checks only UTF-8. Any other encoding is checked as each cell is decoded.
  [[nodiscard]] bool is_text(std::string_view text) const {
    return is_ascii(text) || stated_.encoding != kUtf8 || is_utf8(text);
  }

  [[nodiscard]] BadRecord trouble_with(const ScannedRow& row, std::string_view line) const {
    constexpr const char* kAdviceOnQuotes =
        "put the value in quotes, and double each quote within it";
    if (is_too_long(line) || (row.flaw == Row::Flaw::none && is_too_long(row.text)))
      return {
          fmt::format("it takes {} MiB or more, which is past the limit", kLongestRowBytes / kMiB),
          "shorten it"};
    if (row.flaw == Row::Flaw::open_quote) {
      return {fmt::format("the quote that opens {} is not closed{}", schema_.describe(row.cells),
                          is_too_long(row.text) ? " within the limit on a row" : ""),
              fmt::format("{}, unless the file is cut", kAdviceOnQuotes)};
    }
    if (row.flaw == Row::Flaw::text_after_quote)
      return {fmt::format("{} goes on after its closing quote", schema_.describe(row.cells)),
              kAdviceOnQuotes};
    const std::size_t columns = schema_.columns.size();
    if (row.cells >= columns && row.cells <= most_cells_) {
      if (!row.has_surplus)
        return {"a quote joins it to the next lines, which are rows themselves", kAdviceOnQuotes};
      return {
          fmt::format("it has a value after column {}, where the first rows have none", columns),
          "remove it, or give its column's number in `categorical`, `continuous` or `ignore`"};
    }
    const std::string cause = fmt::format("it has {} column{}, but the table has {}", row.cells,
                                          row.cells == 1 ? "" : "s", columns);
    if (row.cells < columns && offset_ + row.text.size() == end_)
      return {cause + ", and the file ends within it",
              "correct it, or copy the file again if it is cut"};
    return {cause, scan_.records() == records_before_
                       ? "correct it, or check `delimiter` and `skip-lines`"
                       : "correct it"};
  }

  void reject_line(const ScannedRow& row, std::string_view line) {
    reject(trouble_with(row, line));
    // Reads on until the line's whole terminator is in the window, since a CRLF has two bytes.
    for (std::size_t size = line.size(); size + 1 >= window_.size() && !sees_end();) {
      advance(size, 0);
      look(kWindowBytes);
      line = first_line(window_);
      size = line.size();
    }
    advance(past_terminator(window_, line.size()), 1);
  }

  void reject(const BadRecord& bad) {
    scan_.reject(offset_, fmt::format("line {}: {}", line_, bad.what()));
  }

  [[noreturn]] void fail_on_names(const Preamble& preamble) const {
    const std::vector<std::string>& names = dialect_.names;
    const auto [ours, theirs] =
        std::ranges::mismatch(preamble.names, names, {}, lower_case, lower_case);
    fail(fmt::format(
        "line {} has {} as the name of column {}, where the first file has {}; give all "
        "files the same columns, or read them apart",
        preamble.skipped_lines + 1, ours == preamble.names.end() ? "nothing" : quote(*ours),
        ours - preamble.names.begin() + 1, theirs == names.end() ? "none" : quote(*theirs)));
  }

  [[noreturn]] void fail(std::string_view trouble) const {
    throw DataError(fmt::format("{}: {}", files_.path(file_), trouble));
  }

  void remark_once(std::string& remark, std::string_view text) const {
    if (remark.empty()) remark = fmt::format("{}: {}", files_.path(file_), text);
  }

  [[nodiscard]] std::string shown(std::string_view text) const {
    return quote(legible_text_of({text}, stated_.encoding));
  }

  const FileSet& files_;
  const TableOptions& stated_;
  const Dialect& dialect_;
  const Schema& schema_;
  bool keeps_blank_rows_;
  Scan& scan_;
  std::uint64_t records_before_ = scan_.records();  // Those of other files.
  TableTally& tally_;
  LabelCollector& labels_ = tally_.labels;

  std::size_t file_;
  std::uint64_t end_;
  std::string header_;
  std::size_t most_cells_ = 0;

  std::uint64_t offset_;
  std::uint64_t line_ = 0;
  std::string_view window_;             // From the offset.
  std::uint64_t single_lines_end_ = 0;  // Rows that start before this offset get one line each.
};

}  // namespace

bool TableTally::absorb(const TableTally& next) {
  if ((has_totals && next.has_rejected_totals) || !labels.absorb(next.labels)) return false;
  if (!skipped_lines) skipped_lines = next.skipped_lines;
  blank_rows += next.blank_rows;
  if (title_remark.empty()) title_remark = next.title_remark;
  if (header_remark.empty()) header_remark = next.header_remark;
  has_totals |= next.has_totals;
  return true;
}

void scan_rows(std::size_t file, const TableRules& rules, TableTally& tally, Scan& scan) {
  RowWalk(file, rules, tally, scan).run();
}

}  // namespace forebay::csv
