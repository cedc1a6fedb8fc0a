#include <fmt/core.h>

#include <charconv>
#include <map>
#include <queue>
#include <set>

#include "base/options/table.hpp"
#include "forebay/error.hpp"
#include "formats/copies/unpacked.hpp"
#include "formats/database_keys.hpp"
#include "formats/datum/datum.hpp"
#include "formats/format_type.hpp"
#include "formats/leveldb/coding.hpp"

namespace forebay::leveldb {
namespace {

// The files with names like "000012.log", by number.
std::map<std::uint64_t, std::size_t> numbered(const FileSet& files,
                                              std::initializer_list<Text> extensions) {
  std::map<std::uint64_t, std::size_t> found;
  for (std::size_t file = 0; file < files.size(); ++file) {
    const Text name = files.relative_name(file);
    std::uint64_t number = 0;
    const auto parsed = std::from_chars(name.begin(), name.end(), number);
    if (parsed.ec == std::errc{} &&
        std::ranges::count(extensions, Text(parsed.ptr, name.end())) > 0)
      found[number] = file;
  }
  return found;
}

// Which files are live.
class Manifest {
 public:
  explicit Manifest(const FileSet& files) : files_(files) {
    const std::string current = files.read(files.file_named("CURRENT").value(), 0, kPageBytes);
    const std::string name = current.substr(0, current.find_first_of("\r\n"));
    const std::optional<std::size_t> file = files.file_named(name);
    if (!file) lacks(quote(name) + ", which CURRENT names");
    location_ = {&files, *file, 0};
    each_log_record(files, *file, [&](Input edit) {
      while (!edit.empty()) apply(edit);
    });
    if (!first_log_) location_.damaged("it is cut short");
  }

  [[nodiscard]] std::vector<std::unique_ptr<Cursor>> open_cursors(CopyWriter& copy) const {
    std::vector<std::size_t> logs;
    const auto all_logs = numbered(files_, {".log"});
    for (const auto& [number, file] : all_logs) {
      if (number >= first_log_ || number == previous_log_) logs.push_back(file);
    }
    // LevelDB would open such a database, and silently lose the writes of the missing log.
    if (const std::uint64_t first = first_log_.value_or(0); first > 0 && !all_logs.contains(first))
      lacks(fmt::format("{:06}.log, or the end of its manifest", first));
    std::vector<std::unique_ptr<Cursor>> cursors;
    cursors.push_back(open_logs(files_, logs, copy));

    // Only the tables of level 0 overlap.
    std::map<std::uint64_t, std::map<std::pair<Text, std::uint64_t>, std::size_t>> levels;
    std::set<std::uint64_t> numbers;
    const auto all_tables = numbered(files_, {".ldb", ".sst"});
    for (const auto& [place, table] : tables_) {
      const auto [level, number] = place;
      if (!numbers.insert(number).second)
        location_.damaged(fmt::format("it has table {} in two levels", number));
      const auto found = all_tables.find(number);
      if (found == all_tables.end()) lacks(fmt::format("{:06}.ldb", number));
      if (const std::uint64_t size = files_.extent(found->second).size; size != table.size_bytes)
        Location{&files_, found->second, size}.damaged(
            fmt::format("it ends there, and should have {} bytes", table.size_bytes));
      if (level == 0) cursors.push_back(open_tables(files_, {found->second}));
      if (level > 0) levels[level][{table.first_key, ~table.first_sequence}] = found->second;
    }
    for (const auto& [level, by_key] : levels) {
      std::vector<std::size_t> tables;
      for (const auto& [key, file] : by_key) tables.push_back(file);
      cursors.push_back(open_tables(files_, std::move(tables)));
    }
    return cursors;
  }

 private:
  enum Tag : std::uint64_t {
    kComparator = 1,
    kLog,
    kNextFile,
    kLastSequence,
    kCompaction,
    kDeletedTable,
    kNewTable,
    kPreviousLog = 9
  };
  struct Table {
    std::uint64_t size_bytes;
    std::string first_key;
    std::uint64_t first_sequence;
  };

  void apply(Input& edit) {
    const auto place = [&] { return std::pair{edit.varint(), edit.varint()}; };
    switch (edit.varint()) {
      case kComparator:
        if (const Text name = edit.text(); name != "leveldb.BytewiseComparator") {
          throw DataError(
              fmt::format("{}: its keys are sorted by {}, not by their bytes; write it again with "
                          "the default comparator",
                          files_.name(), quote(name)));
        }
        break;
      case kLog:
        first_log_ = edit.varint();
        break;
      case kPreviousLog:
        previous_log_ = edit.varint();
        break;
      case kNextFile:
      case kLastSequence:
        edit.varint();
        break;
      case kCompaction:
        edit.varint();
        edit.text();
        break;
      case kDeletedTable:
        tables_.erase(place());
        break;
      case kNewTable: {
        Table& table = tables_[place()];
        table.size_bytes = edit.varint();
        const Text first = edit.text();
        Input key(first, location_);
        table.first_key = key.bytes(left_after(first.size(), 8));
        table.first_sequence = key.fixed(8);
        edit.text();
        break;
      }
      default:
        throw DataError(fmt::format(
            "{}: its manifest has an entry that LevelDB does not write, as RocksDB's have; write "
            "its entries to an LMDB",
            files_.name()));
    }
  }

  [[noreturn]] void lacks(const std::string& what) const {
    throw DataError(fmt::format("{}: the database lacks {}; copy all of its directory again",
                                files_.name(), what));
  }

  const FileSet& files_;
  Location location_{};
  std::optional<std::uint64_t> first_log_;
  std::uint64_t previous_log_ = 0;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Table> tables_;  // By level and number.
};

bool wants_samples(const Options& options) { return !options.raw && !reads_as_version_1(options); }

// Writes each live value, after its length in eight bytes.
void merge(const FileSet& files, CopyWriter& out, const OpenContext& context) {
  struct Head {
    const Write* write;
    Cursor* cursor;
  };
  const std::vector<std::unique_ptr<Cursor>> cursors = Manifest(files).open_cursors(out);
  const auto is_later = [](const Head& a, const Head& b) {
    return b.write->comes_before(*a.write);
  };
  std::priority_queue<Head, std::vector<Head>, decltype(is_later)> heads;
  const auto advance = [&](Cursor& cursor) {
    if (const Write* const write = cursor.next()) heads.push({write, &cursor});
  };
  for (const auto& cursor : cursors) advance(*cursor);

  std::optional<std::string> latest_key;
  std::uint64_t left_out = 0;
  std::string first_left_out;
  for (std::uint64_t writes = 0; !heads.empty();
       context.notes.progress("unpacking, records", ++writes, 0)) {
    const auto [write, cursor] = heads.top();
    heads.pop();
    const bool is_live = latest_key != write->key && !write->is_deletion;
    if (is_live && is_key_of_first_label(write->key) && wants_samples(context.options))
      throw DataError(doubt_on_labels(files.name(), write->key));
    if (is_live && is_bookkeeping_key(write->key, write->value.size()) &&
        !reads_as_version_1(context.options)) {
      if (left_out++ == 0) first_left_out = write->key;
    } else if (is_live) {
      const std::array size{std::uint64_t{write->value.size()}};
      out.write(std::as_bytes(std::span(size)));
      out.write(as_bytes(write->value));
    }
    latest_key = write->key;
    advance(*cursor);
  }
  if (left_out > 0) out.remark(remark_on_bookkeeping(left_out, first_left_out));
  out.end_file("");
}

// Records are the live values, in key order. Nothing in the folder is written or locked.
class LevelDb final : public Format {
 public:
  using Format::Format;

  [[nodiscard]] std::string_view name() const override { return "leveldb"; }

  void scan(Scan& scan) const override {
    for (Extent value; value.end() < files().extent(0).size; scan.append(value))
      value = {value.end() + 8, load<std::uint64_t>(scan.reader().peek(value.end(), 8).data())};
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view /*schema*/) const override {
    return make_datum_decoder();
  }
};

bool looks_like_leveldb(const FileSet& folder) {
  const std::optional<std::size_t> current = folder.file_named("CURRENT");
  return current && folder.read(*current, 0, kPageBytes).starts_with("MANIFEST-");
}

std::unique_ptr<Format> open_leveldb(const FoundFiles& found, const OpenContext& context) {
  const FileSet& folder = found.files;
  if (!looks_like_leveldb(folder)) {
    throw DataError(
        fmt::format("{}: it has no file CURRENT that names a manifest; name a LevelDB's directory",
                    folder.name()));
  }
  const auto unpack = [&](CopyWriter& out) { merge(folder, out, context); };
  const std::string remedy = fmt::format(
      "convert its values once, without their keys: forebay convert {} converted_lmdb "
      "--to lmdb",
      shell_word(folder.name()));
  // A raw run's copy has passed fewer checks, so it has a key of its own.
  const char* const description = context.options.raw ? "a LevelDB that is read raw" : "a LevelDB";
  return std::make_unique<LevelDb>(unpacked(folder, {description, remedy, unpack}, context));
}

}  // namespace
}  // namespace forebay::leveldb

namespace forebay {

extern const FormatType kLevelDbFormat{.name = "leveldb",
                                       .matches_folder =
                                           [](const FoundFiles& found, const Options& /*options*/) {
                                             return found.kind == FoundFiles::Kind::folder &&
                                                    leveldb::looks_like_leveldb(found.files);
                                           },
                                       .open_folder = leveldb::open_leveldb,
                                       .database_file = "CURRENT"};

}  // namespace forebay
