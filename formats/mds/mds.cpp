#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "formats/fields/names.hpp"
#include "formats/format_type.hpp"
#include "formats/mds/columns.hpp"

// A shard has a count, an offset for each sample and one more, JSON that describes the columns, and
// the samples. A sample has the size of each column that has no fixed one, and then the columns.
namespace forebay::mds {
namespace {

using Word = std::uint32_t;

// Only what says how to parse a sample. Throws BadRecord.
std::string schema_in(std::string_view description) try {
  const nlohmann::json all = nlohmann::json::parse(description);
  auto sizes = nlohmann::json::array();
  for (const nlohmann::json& size : all.at("column_sizes"))
    sizes.push_back(size.is_null() ? size : nlohmann::json(size.get<Word>()));
  const auto names = all.at("column_names").get<std::vector<std::string>>();
  const auto encodings = all.at("column_encodings").get<std::vector<std::string>>();
  if (names.empty() || names.size() != encodings.size() || names.size() != sizes.size())
    throw BadRecord("the lists of its columns differ in length", "write the shard again");
  return nlohmann::json::array({names, encodings, sizes}).dump();
} catch (const nlohmann::json::exception&) {
  throw BadRecord("its header does not describe its columns, as that of an MDS shard does",
                  "copy the file again");
}

std::vector<MdsColumn> columns_in(std::string_view schema) try {
  const nlohmann::json all = nlohmann::json::parse(schema);
  std::vector<MdsColumn> columns;
  for (std::size_t column = 0; column < all.at(0).size(); ++column) {
    const nlohmann::json& size = all.at(2).at(column);
    columns.emplace_back(
        all[0].at(column).get<std::string>(), all.at(1).at(column).get<std::string>(),
        size.is_null() ? std::nullopt : std::optional<std::uint64_t>(size.get<Word>()));
  }
  return columns;
} catch (const nlohmann::json::exception&) {
  throw MalformedIndex();
}

// It reads only the start of each shard.
class OffsetScan final : public ShardScan {
 public:
  [[nodiscard]] std::unique_ptr<ShardScan> fresh() const override {
    return std::make_unique<OffsetScan>();
  }
  [[nodiscard]] std::uint64_t skipped_bytes(Bytes /*head*/) const override { return 64 * kMiB; }

  void take_file(std::size_t file, Scan& scan) override {
    const Extent whole = scan.format().files().extent(file);
    if (whole.size == 0) return;
    std::vector<Word> offsets;
    try {
      offsets = read_header(whole, scan);
    } catch (const BadRecord& bad) {
      return scan.reject(whole.offset, bad.what());
    }
    for (std::size_t sample = 0; sample + 1 < offsets.size(); ++sample) {
      const Extent record{whole.offset + offsets[sample], offsets[sample + 1] - offsets[sample]};
      if (record.end() > whole.end())
        return scan.reject_cut(std::min(record.offset, whole.end() - 1), record.size,
                               left_after(whole.end(), record.offset));
      scan.append(record);
    }
  }

  void transfer(Archive& archive) override { archive(schema_); }
  [[nodiscard]] bool absorb(const ShardScan& other) override {
    const std::string& next = dynamic_cast<const OffsetScan&>(other).schema_;
    if (schema_.empty()) schema_ = next;
    return next.empty() || next == schema_;
  }

  void finish(Scan& scan) override {
    if (schema_.empty()) return;
    scan.findings().schema = schema_;
    const std::vector<std::string_view> ignored = items_of(scan.options().ignore);
    for (const MdsColumn& column : columns_in(schema_)) {
      if (column.kind != MdsColumn::Kind::unreadable ||
          std::ranges::count(ignored, column.name) > 0)
        continue;
      scan.findings().doubts.push_back(
          fmt::format("{}: its {} is a pickle, which runs code when it is loaded, or has another "
                      "encoding that Forebay does not read; name it in `ignore`",
                      scan.format().files().name(), quote(column.name)));
    }
  }

 private:
  std::vector<Word> read_header(Extent whole, Scan& scan) {
    const auto require = [](bool holds) {
      if (!holds)
        throw BadRecord("it does not start with a table of offsets, as an MDS shard does",
                        "copy the file again");
    };
    require(whole.size >= sizeof(Word));
    const std::uint64_t count = load<Word>(scan.reader().peek(whole.offset, sizeof(Word)).data());
    const std::uint64_t table_end = (count + 2) * sizeof(Word);
    require(table_end <= whole.size);
    std::vector<Word> offsets;
    for (std::uint64_t at = sizeof(Word); at < table_end; at += sizeof(Word)) {
      offsets.push_back(load<Word>(scan.reader().peek(whole.offset + at, sizeof(Word)).data()));
      require(offsets.back() >= (offsets.size() == 1 ? table_end : offsets.end()[-2]));
    }
    require(offsets[0] <= std::min(whole.size, table_end + kMiB));
    const std::string schema =
        schema_in(as_text(scan.read_whole({whole.offset + table_end, offsets[0] - table_end})));
    if (!schema_.empty() && schema != schema_)
      throw BadRecord("its shard has other columns than those before it",
                      "name only shards of one dataset");
    schema_ = schema;
    return offsets;
  }

  std::string schema_;
};

std::uint64_t count_varying(std::span<const MdsColumn> columns) {
  return std::ranges::count_if(columns, [](auto& column) { return !column.fixed_bytes; });
}

class SampleDecoder final : public Decoder {
 public:
  explicit SampleDecoder(std::vector<MdsColumn> columns)
      : Decoder("mds", fields_of(columns)), columns_(std::move(columns)) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    thread_local std::vector<MdsColumn::Value> values;
    values.resize(std::max(values.size(), columns_.size()));
    const auto require = [](bool holds) {
      if (!holds)
        throw BadRecord("its columns do not add up to its size", "restore the shard from a copy");
    };
    const std::byte* sizes = record.bytes.data();
    std::uint64_t at = sizeof(Word) * count_varying(columns_);
    require(at <= record.bytes.size());
    for (std::size_t field = 0; field < columns_.size(); ++field) {
      const MdsColumn& column = columns_[field];
      const std::uint64_t size = column.fixed_bytes
                                     ? *column.fixed_bytes
                                     : load<Word>(std::exchange(sizes, sizes + sizeof(Word)));
      require(size <= record.bytes.size() - at);
      column.parse(record.bytes.subspan(std::exchange(at, at + size), size), values[field]);
    }
    require(at == record.bytes.size());
    for (std::size_t field = 0; field < columns_.size(); ++field)
      out.add_copy(field, values[field].type, values[field].shape, values[field].bytes);
    return at;
  }

 private:
  static std::vector<FieldSpec> fields_of(std::span<const MdsColumn> columns) {
    const auto varying = count_varying(columns);
    std::vector<FieldSpec> fields;
    for (const MdsColumn& column : columns) {
      fields.push_back(column.field());
      if (!column.fixed_bytes)
        fields.back().share_of_stored = std::min(1.0, 2 / static_cast<double>(varying));
    }
    return fields;
  }

  std::vector<MdsColumn> columns_;
};

class Mds final : public Format {
 public:
  using Format::Format;

  [[nodiscard]] std::string_view name() const override { return "mds"; }
  [[nodiscard]] std::unique_ptr<ShardScan> start_shard_scan(Scan& /*scan*/) const override {
    return std::make_unique<OffsetScan>();
  }
  [[nodiscard]] bool checks_framing() const override { return true; }
  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view schema) const override {
    return std::make_unique<SampleDecoder>(columns_in(schema));
  }
};

}  // namespace
}  // namespace forebay::mds

namespace forebay {

extern const FormatType kMdsFormat{
    .name = "mds",
    .open = [](const DataFiles& data, const OpenContext& /*context*/) -> std::unique_ptr<Format> {
      return std::make_unique<mds::Mds>(data.files);
    },
    .claims =
        [](const DataFiles& data, const Options& /*options*/) {
          return extension_of(without_compression(data.files.path(data.largest))) == "mds";
        },
    .first_state_version = 2};

}  // namespace forebay
