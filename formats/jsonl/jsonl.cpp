#include <fmt/core.h>

#include "base/encoding.hpp"
#include "formats/copies/unpacked.hpp"
#include "formats/format_type.hpp"
#include "formats/jsonl/shape.hpp"
#include "formats/text_lines.hpp"

namespace forebay::jsonl {
namespace {

constexpr std::uint64_t kLongestLineBytes = 256 * kMiB;
constexpr std::size_t kMostLeaves = 4096;

// Python writes NaN, which JSON lacks, and pandas means a missing value by it.
std::string with_null_for_nan(std::string_view line) {
  std::string result;
  bool is_in_text = false;
  while (!line.empty()) {
    const bool is_nan = !is_in_text && line.starts_with("NaN");
    const std::size_t size =
        is_nan ? 3 : std::min<std::size_t>(line[0] == '\\' ? 2 : 1, line.size());
    if (line[0] == '"') is_in_text = !is_in_text;
    result += is_nan ? "null" : line.substr(0, size);
    line.remove_prefix(size);
  }
  return result;
}

const char* how_to_mend(std::string_view line) {
  if (trimmed(line).starts_with('['))
    return "write one object on each line, as `jq -c '.[]'` does of a JSON array";
  return line.find("Infinity") != std::string_view::npos ? "write a number or null for Infinity"
                                                         : "write one whole object on each line";
}

// The object on a line, valid until this thread's next call. Throws BadRecord.
simdjson::dom::element parse_line(std::string_view line, std::string_view encoding) {
  constexpr std::size_t kMostDepth = 32;
  thread_local simdjson::dom::parser parser;
  thread_local std::string spare;
  if (parser.max_depth() != kMostDepth &&
      parser.allocate(kPageBytes, kMostDepth) != simdjson::SUCCESS)
    throw std::bad_alloc();
  const std::optional<std::string_view> text =
      encoding == kUtf8 ? line : to_utf8(line, encoding, spare);
  simdjson::dom::element object;
  simdjson::error_code error =
      text ? parser.parse(text->data(), text->size()).get(object) : simdjson::UTF8_ERROR;
  if (error != simdjson::SUCCESS && text && text->find("NaN") != std::string_view::npos) {
    const std::string mended = with_null_for_nan(*text);
    error = parser.parse(mended.data(), mended.size()).get(object);
  }
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error == simdjson::UTF8_ERROR)
    throw BadRecord(fmt::format("it is not text in {}", encoding), std::string(kAdviceOnEncoding));
  if (error != simdjson::SUCCESS) {
    throw BadRecord(
        fmt::format("it is not JSON: {}", trimmed(simdjson::error_message(error), ". ")),
        how_to_mend(line));
  }
  if (!object.is_object()) throw BadRecord("it is JSON, but no object", how_to_mend(line));
  return object;
}

class LineScan final : public ShardScan {
 public:
  explicit LineScan(std::string encoding) : encoding_(std::move(encoding)) {}

  [[nodiscard]] std::unique_ptr<ShardScan> fresh() const override {
    return std::make_unique<LineScan>(encoding_);
  }

  void take_file(std::size_t file, Scan& scan) override {
    const Extent whole = scan.format().files().extent(file);
    ValueShape own;
    std::size_t room = ValueShape::kMostShapes;
    std::string line;
    std::uint64_t number = 1;
    for (std::uint64_t start = whole.offset; start < whole.end();) {
      const auto [end, terminator] = read_line(start, whole.end(), scan.reader(), line);
      // Concatenated files have a byte-order mark in the middle.
      const std::size_t mark = line.starts_with(kUtf8Bom) ? kUtf8Bom.size() : 0;
      try {
        if (end - start > kLongestLineBytes)
          throw BadRecord("it is past the limit of 256 MiB", "split it");
        if (const std::string_view text = std::string_view(line).substr(mark);
            !trimmed(text).empty()) {
          own.add(parse_line(text, encoding_), room);
          scan.append({start + mark, text.size()});
        }
      } catch (const BadRecord& bad) {
        scan.reject(start, fmt::format("line {}: {}", number, bad.what()));
      }
      const bool is_half = terminator == '\r' && end + 1 < whole.end() &&
                           scan.reader().peek(end + 1, 1)[0] == std::byte{'\n'};
      start = end + (is_half ? 2 : 1);
      ++number;
    }
    lines_.add(own);
  }

  void transfer(Archive& archive) override { archive(lines_); }
  [[nodiscard]] bool absorb(const ShardScan& next) override {
    lines_.add(dynamic_cast<const LineScan&>(next).lines_);
    return true;
  }

  void finish(Scan& scan) override {
    if (scan.records() == 0) return;
    const std::string& dataset = scan.format().files().name();
    const std::vector<JsonLeaf> leaves = leaves_of(lines_);
    if (lines_.kind != ValueShape::Kind::object || leaves.empty() || leaves.size() > kMostLeaves) {
      throw DataError(
          fmt::format("{}: its lines have no keys, or are past the limits of {} keys and {} "
                      "fields; write them with some, and fewer",
                      dataset, ValueShape::kMostKeys, kMostLeaves));
    }
    std::set<std::string_view> names;
    const std::vector<std::string_view> ignored = items_of(scan.options().ignore);
    for (const JsonLeaf& leaf : leaves) {
      const std::string& name = leaf.type.name;
      if (!names.insert(name).second)
        throw DataError(
            fmt::format("{}: two fields would be named {}; rename one", dataset, quote(name)));
      if (leaf.kind != ValueShape::Kind::mixed || std::ranges::count(ignored, name) > 0) continue;
      scan.findings().warnings.push_back(
          fmt::format("{}: its {} has values of several types, or too many keys, so each is "
                      "delivered as JSON text; write them alike, or name it in `ignore`",
                      dataset, quote(name)));
    }
    lines_.bytes = scan.stored_bytes();
    scan.findings().schema = Archive::save(lines_);
  }

 private:
  // Returns where the line ends, and with what. JSON has no bare line break within a value.
  static std::pair<std::uint64_t, char> read_line(std::uint64_t offset, std::uint64_t end,
                                                  PeekReader& reader, std::string& line) {
    line.clear();
    while (offset < end) {
      const std::string_view piece = as_text(
          reader.peek(offset, std::min(end, round_up(offset + 1, 4 * kPageBytes)) - offset));
      std::string_view part = piece.substr(0, piece.find('\n'));
      part = part.substr(0, part.find('\r'));
      if (line.size() <= kLongestLineBytes) line += part;
      offset += part.size();
      if (part.size() < piece.size()) return {offset, piece[part.size()]};
    }
    return {end, '\n'};
  }

  std::string encoding_;
  ValueShape lines_;  // Once it is finished, its `bytes` are the lines' own.
};

class LineDecoder final : public Decoder {
 public:
  LineDecoder(const ValueShape& lines, std::vector<JsonLeaf> leaves, std::string_view encoding)
      : Decoder("json", fields_of(leaves, lines.bytes)),
        leaves_(std::move(leaves)),
        encoding_(encoding) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    thread_local std::vector<LeafValue> values;
    values.resize(std::max(values.size(), leaves_.size()));
    const simdjson::dom::element line = parse_line(as_text(record.bytes), encoding_);
    for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf)
      leaves_[leaf].read(line, values[leaf]);
    for (std::size_t leaf = 0, field = 0; leaf < leaves_.size(); ++leaf) {
      values[leaf].write(leaves_[leaf].type, field, out);
      field += 1 + leaves_[leaf].type.length_fields();
    }
    return record.bytes.size();
  }

 private:
  static std::vector<FieldSpec> fields_of(std::span<const JsonLeaf> leaves,
                                          std::uint64_t all_bytes) {
    std::vector<FieldSpec> fields;
    for (const JsonLeaf& leaf : leaves) {
      const double share =
          static_cast<double>(leaf.bytes) * 9 / 8 / static_cast<double>(all_bytes + 1);
      leaf.type.add_fields(leaf.has_nulls, std::min(share, 8.0), fields);
    }
    return fields;
  }

  std::vector<JsonLeaf> leaves_;
  std::string_view encoding_;
};

class JsonLines final : public Format {
 public:
  JsonLines(AsciiText text, const Options& options)
      : Format(std::move(text.files)),
        encoding_(std::move(text.encoding)),
        ignore_(options.ignore) {}

  [[nodiscard]] std::string_view name() const override { return "jsonl"; }
  [[nodiscard]] std::unique_ptr<ShardScan> start_shard_scan(Scan& /*scan*/) const override {
    return std::make_unique<LineScan>(encoding_);
  }
  [[nodiscard]] bool checks_framing() const override { return true; }
  // So that a field that is left out cannot make a record bad.
  [[nodiscard]] bool applies_ignore() const override { return true; }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view schema) const override try {
    ValueShape lines;
    Archive::load(schema, lines);
    std::vector<JsonLeaf> leaves = leaves_of(lines);
    for (const std::string_view name : items_of(ignore_)) {
      const auto is_named = [&](const JsonLeaf& leaf) {
        return leaf.type.name == name || leaf.steps.at(0) == name;
      };
      if (std::erase_if(leaves, is_named) == 0 || leaves.empty())
        throw OptionError(
            fmt::format("ignore: {} has no field {}, or no other; `forebay info` lists them",
                        files().name(), quote(name)));
    }
    return std::make_unique<LineDecoder>(lines, std::move(leaves), encoding_);
  } catch (const protozero::exception&) {
    throw MalformedIndex();
  }

 private:
  std::string encoding_;
  std::string ignore_;
};

// Its first line is one whole object, or is too long to tell.
bool looks_like_jsonl(std::string_view head) {
  const std::string text =
      marked_encoding(head).empty() ? std::string(head) : decoded_text(head, "", false);
  const std::string_view start = trimmed(text);
  const std::string_view line = trimmed(start.substr(0, start.find_first_of("\r\n")));
  return line.starts_with('{') && trimmed(line.substr(1)).starts_with('"') &&
         (line.ends_with('}') || (line.size() == start.size() && head.size() == kPageBytes));
}

}  // namespace
}  // namespace forebay::jsonl

namespace forebay {

extern const FormatType kJsonLinesFormat{
    .name = "jsonl",
    .matches = jsonl::looks_like_jsonl,
    .open = [](const DataFiles& data, const OpenContext& context) -> std::unique_ptr<Format> {
      return std::make_unique<jsonl::JsonLines>(as_ascii_text(data.files, context),
                                                context.options);
    },
    // Or one that starts badly would be taken for a CSV.
    .claims =
        [](const DataFiles& data, const Options& /*options*/) {
          const std::string path = data.files.path(0);
          return data.files.size() == 1 && (path.ends_with(".jsonl") || path.ends_with(".json"));
        },
    .sample_noun = "table",
    .description = "JSON",
    .first_state_version = 2};

}  // namespace forebay
