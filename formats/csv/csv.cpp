#include <fmt/format.h>

#include "base/encoding.hpp"
#include "forebay/error.hpp"
#include "formats/copies/unpacked.hpp"
#include "formats/csv/columns.hpp"
#include "formats/csv/table_scan.hpp"
#include "formats/format_type.hpp"

namespace forebay::csv {
namespace {

// Each costs a seek, or a request, before the first batch.
constexpr std::size_t kMostSampledFiles = 16;

// The starts of the first files that have rows, in whole lines: a pure function of the files.
struct Heads {
  std::string first_file;
  std::vector<std::string> texts;
  std::uint64_t bytes = 0;  // Read from the files.
};

Heads read_heads(const FileSet& files, const TableOptions& stated) {
  Heads heads;
  std::uint64_t room = kLongestRowBytes;
  for (std::size_t file = 0; file < files.size() && heads.texts.size() < kMostSampledFiles;
       ++file) {
    std::string text = files.read(file, 0, room);
    heads.bytes += text.size();
    const bool is_whole = text.size() == files.extent(file).size;
    if (!is_whole) text.resize(text.find_last_of("\n\r") + 1);
    if (text.starts_with(kUtf8Bom)) text.erase(0, kUtf8Bom.size());
    if (has_rows(text, stated)) {
      if (heads.texts.empty()) heads.first_file = files.path(file);
      room -= heads.texts.emplace_back(std::move(text)).size();
    }
    if (is_whole) continue;
    if (!heads.texts.empty()) break;
    throw DataError(
        fmt::format("{}: no row ends within its first {} MiB, which is the limit for a "
                    "row and for a title; check that it is a table, and `skip-lines`",
                    files.path(file), kLongestRowBytes / kMiB));
  }
  if (!heads.texts.empty()) return heads;
  throw DataError(fmt::format("{}: it has no rows; check {}", files.name(),
                              stated.skip_lines ? "`skip-lines`" : "the program that wrote it"));
}

// A first file that has only a header shows too little, so the next file is appended.
std::string text_for_dialect(const Heads& heads, const TableOptions& stated) {
  std::string text = heads.texts.front();
  for (std::size_t file = 1; file < heads.texts.size(); ++file) {
    if (has_rows(after_first_line(heads.texts[file - 1]), stated)) break;
    if (!stated.skip_lines) text += '\n' + heads.texts[file];
  }
  return text;
}

std::vector<SampledRow> sample_rows(const Heads& heads, const Dialect& dialect,
                                    const TableOptions& stated) {
  std::vector<SampledRow> rows;
  for (const std::string_view text : heads.texts) {
    const Preamble preamble = find_preamble(text, dialect, stated);
    const std::string_view body = text.substr(preamble.text.size());
    for (const SampledRow& row : first_rows(body, dialect.delimiter, kSampleRows - rows.size())) {
      if (row.fits(dialect.columns) && row.text != preamble.header) rows.push_back(row);
    }
  }
  return rows;
}

std::string name_of_delimiter(char delimiter) {
  if (delimiter == '\t') return "tab";
  return delimiter == ' ' ? "space" : std::string(1, delimiter);
}

class CsvScan final : public ShardScan {
 public:
  CsvScan(std::shared_ptr<const TableRules> rules, std::string_view saved_encoding)
      : rules_(std::move(rules)), saved_encoding_(saved_encoding) {}

  [[nodiscard]] std::unique_ptr<ShardScan> fresh() const override {
    return std::make_unique<CsvScan>(rules_, saved_encoding_);
  }
  [[nodiscard]] Inputs inputs(std::size_t /*file*/) const override {
    const Dialect& dialect = rules_->dialect;
    return {fmt::format("{} {} {} {} {}", dialect.columns, dialect.trailing_cells,
                        std::string(dialect.is_numeric.begin(), dialect.is_numeric.end()),
                        fmt::join(dialect.names, "\n"), rules_->schema.serialize())};
  }

  void take_file(std::size_t file, Scan& scan) override { scan_rows(file, *rules_, tally_, scan); }
  void transfer(Archive& archive) override { archive(tally_); }
  [[nodiscard]] bool absorb(const ShardScan& next) override {
    return tally_.absorb(dynamic_cast<const CsvScan&>(next).tally_);
  }

  void finish(Scan& scan) override {
    const std::string& dataset = scan.format().files().name();
    Findings& findings = scan.findings();
    if (scan.records() == 0 && findings.skipped == 0) {
      throw DataError(
          fmt::format("{}: it has a header, but no rows; check the program that wrote "
                      "it, or set `header` to no",
                      dataset));
    }
    for (const std::string& remark : {tally_.title_remark, tally_.header_remark}) {
      if (!remark.empty()) findings.remarks.push_back(remark);
    }
    if (tally_.blank_rows > 0) {
      findings.warnings.push_back(fmt::format(
          "{}: {} rows have every cell empty, and are {}; remove them if they are not meant",
          dataset, tally_.blank_rows,
          rules_->keeps_blank_rows() ? "records of missing values" : "left out"));
    }
    const Schema schema = tally_.labels.finish(scan.records(), rules_->stated.is_version_1);
    findings.schema = schema.serialize();
    findings.classes = schema.classes;
    findings.details = details_of(schema);
  }

 private:
  [[nodiscard]] std::vector<Findings::Detail> details_of(const Schema& schema) const {
    const std::string label = list_columns(schema, Role::label);
    std::vector<Findings::Detail> details{
        {"encoding", std::string(saved_encoding_)},
        {"delimiter", name_of_delimiter(rules_->dialect.delimiter)},
        {"decimal", std::string(1, schema.decimal.mark)},
        {"skip-lines", std::to_string(tally_.skipped_lines.value_or(0))},
        {"header", rules_->dialect.names.empty() ? "no" : "yes"},
        {"label", label.empty() ? "none" : label},
        {"continuous", list_columns(schema, Role::continuous)},
        {"categorical", list_columns(schema, Role::categorical)},
        {"ignore", list_columns(schema, Role::ignored)}};
    std::erase_if(details, [](const auto& detail) { return detail.value.empty(); });
    return details;
  }

  std::shared_ptr<const TableRules> rules_;
  std::string_view saved_encoding_;
  TableTally tally_{LabelCollector(rules_->schema)};
};

// CSV or TSV files with the same columns; docs/csv.md has the rules. A held-out split takes the
// roles and the order of its columns from the training split, if one is found.
class Csv final : public Format {
 public:
  Csv(const AsciiText& text, TableOptions stated, std::optional<Schema> training, Notes& notes)
      : Format(text.files),
        saved_encoding_(text.saved_encoding),
        stated_(std::move(stated)),
        training_(std::move(training)),
        notes_(notes) {
    stated_.encoding = text.encoding;
  }

  [[nodiscard]] std::string_view name() const override { return "csv"; }
  [[nodiscard]] bool has_columns() const override { return true; }
  [[nodiscard]] Source::Identity identity() const override {
    Source::Identity identity = source().identity();
    if (training_) identity.version += training_->serialize();
    return identity;
  }

  [[nodiscard]] std::unique_ptr<ShardScan> start_shard_scan(Scan& scan) const override {
    const Heads heads = read_heads(files(), stated_);
    scan.count_read(heads.bytes);
    auto [dialect, schema] = guess(heads, stated_, scan.findings());
    scan.findings().require_no_doubts(scan.options());
    return std::make_unique<CsvScan>(
        std::make_shared<TableRules>(TableRules{stated_, std::move(dialect), std::move(schema)}),
        saved_encoding_);
  }

  [[nodiscard]] std::string columns_in_fields(std::string_view stored) const override {
    const Schema schema = Schema::parse(stored);
    std::string names;
    for (const Role role : {Role::label, Role::continuous, Role::categorical}) {
      for (const std::size_t column : schema.columns_of(role))
        names += schema.columns[column].name + '\0';
      names += '\n';
    }
    return names;
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view schema) const override {
    return make_row_decoder(Schema::parse(schema), files().name(), notes_);
  }

  // The schema for a held-out split to follow, guessed from the first rows. Stated roles are
  // ignored: they are the held-out split's, and may name columns that this table lacks.
  [[nodiscard]] Schema schema_to_follow() const {
    TableOptions stated = stated_;
    stated.continuous = stated.categorical = stated.ignore = "";
    if (stated.label == "none") stated.label = "";
    Findings ignored;
    return guess(read_heads(files(), stated), stated, ignored).second;
  }

 private:
  std::pair<Dialect, Schema> guess(const Heads& heads, const TableOptions& stated,
                                   Findings& findings) const {
    const Dialect dialect =
        guess_dialect(text_for_dialect(heads, stated), stated, heads.first_file, findings);
    return {dialect, guess_schema(sample_rows(heads, dialect, stated), dialect, stated,
                                  training_ ? &*training_ : nullptr, files().name(), findings)};
  }

  std::string saved_encoding_;
  TableOptions stated_;
  std::optional<Schema> training_;
  Notes& notes_;
};

std::optional<Schema> schema_of(const TrainingSplit& training, const OpenContext& context) try {
  MutedNotes muted(context.notes);
  const std::unique_ptr<Format> format = training.open(context.copies, muted);
  const auto* const table = dynamic_cast<const Csv*>(format.get());
  if (table == nullptr) return std::nullopt;
  context.notes.note(fmt::format("its columns are read as those of {}", training.name));
  return table->schema_to_follow();
} catch (const Error& error) {
  context.notes.warn(
      fmt::format("its columns are not compared with the training split's: {}", error.what()));
  return std::nullopt;
}

// Colour codes, a NUL that pads a name and DOS's end of file do turn up in tables. Most binary data
// has one control character in nine.
bool looks_like_text(std::string_view head) {
  if (!marked_encoding(head).empty()) return true;
  const std::size_t controls = std::ranges::count_if(head, [](unsigned char letter) {
    return letter < ' ' && (letter < '\t' || letter > '\r') && letter != '\x1B';
  });
  const bool has_lines = head.find_first_of("\n\r") != std::string_view::npos;
  return has_lines ? controls <= 1 + head.size() / 100
                   : controls == 0 && !head.empty() && is_utf8(head.substr(0, 1));
}

std::unique_ptr<Format> open_csv(const DataFiles& data, const OpenContext& context) {
  TableOptions stated(context.options);
  const std::optional<TrainingSplit> training =
      data.find_training ? data.find_training() : std::nullopt;
  return std::make_unique<Csv>(as_ascii_text(data.files, context), std::move(stated),
                               training ? schema_of(*training, context) : std::nullopt,
                               context.notes);
}

}  // namespace
}  // namespace forebay::csv

namespace forebay {

extern const FormatType kCsvFormat{.name = "csv",
                                   .matches = csv::looks_like_text,
                                   .evidence = FormatType::Evidence::text,
                                   .open = csv::open_csv,
                                   .sample_noun = "table",
                                   .description = "text"};

}  // namespace forebay
