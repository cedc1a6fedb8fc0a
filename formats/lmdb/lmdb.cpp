#include "formats/lmdb/lmdb.hpp"

#include <fmt/core.h>

#include <map>

#include "base/options/table.hpp"
#include "forebay/error.hpp"
#include "formats/database_keys.hpp"
#include "formats/datum/datum.hpp"
#include "formats/format_type.hpp"
#include "formats/lmdb/tree_walker.hpp"
#include "io/local/local_file.hpp"

namespace forebay {
namespace {

using lmdb::Entry;
using lmdb::Tree;
using lmdb::TreeWalker;
using Records = TreeWalker::Records;

using SubDatabases = std::map<std::string, Tree>;

std::string list_names(const SubDatabases& databases) {
  constexpr std::size_t kLongestList = 200;
  std::string list;
  for (const auto& [name, tree] : databases) {
    if (list.size() > kLongestList) return list + ", ...";
    list += (list.empty() ? "" : ", ") + quote(name);
  }
  return list;
}

class Lmdb final : public Format {
 public:
  Lmdb(FileSet file, std::string_view head, std::string database, Records records,
       LmdbEntries entries)
      : Format(std::move(file)),
        file_(source(), as_bytes(head)),
        database_(std::move(database)),
        records_(records),
        entries_(entries) {}

  [[nodiscard]] std::string_view name() const override { return "lmdb"; }

  [[nodiscard]] Source::Identity identity() const override {
    // The transaction tells apart two commits within one tick of the file system's clock.
    const Source::Identity file = source().identity();
    return {file.location + '\0' + database_ +
                (records_ == Records::keys ? std::string("\0keys", 5) : "") +
                (entries_ == LmdbEntries::all ? std::string("\0all", 4) : ""),
            fmt::format("{} {}", file.version, file_.transaction())};
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view /*schema*/) const override {
    return records_ == Records::values ? make_datum_decoder() : nullptr;
  }

  void scan(Scan& scan) const override {
    TreeWalker walker(file_, records_, scan.notes());
    SubDatabases databases;
    std::vector<SpecialEntry> special;
    const auto walk = [&](const Tree& tree, bool has_records, SubDatabases& named) {
      walker.walk(
          tree, {[&](std::uint64_t ordinal, Extent record) {
                   if (has_records) scan.add(ordinal, record);
                 },
                 [&](std::uint64_t ordinal, const Entry& entry) {
                   if (!entry.tree.empty()) {
                     // LMDB 1.0 stores a name with its terminator.
                     named.emplace(entry.key.substr(0, entry.key.find('\0')),
                                   Tree::parse(entry.tree));
                   } else if (has_records) {
                     special.push_back({std::string(entry.key), ordinal, walker.record_of(entry)});
                   }
                 }});
    };
    walk(file_.main_tree(), database_.empty(), databases);

    std::vector<std::string>& remarks = scan.findings().remarks;
    if (!database_.empty() || (scan.records() == 0 && !databases.empty())) {
      SubDatabases nested;
      special.clear();
      walk(choose(databases), true, nested);
      if (database_.empty())
        remarks.push_back("reading the only sub-database, " + list_names(databases));
    } else if (!databases.empty()) {
      remarks.push_back("reading the main database; set `database` for one of " +
                        list_names(databases));
    }
    scan.count_read(walker.bytes_read());
    take(special, scan);
  }

 private:
  // An entry whose key suggests bookkeeping or a label, rather than a sample.
  struct SpecialEntry {
    std::string key;
    std::uint64_t ordinal;
    Extent record;
  };

  void take(std::span<const SpecialEntry> special, Scan& scan) const {
    Findings& findings = scan.findings();
    const auto label = std::ranges::find_if(special, is_key_of_first_label, &SpecialEntry::key);
    if (label != special.end())
      findings.doubts.push_back(doubt_on_labels(source().name(), label->key));
    if (label != special.end() || entries_ == LmdbEntries::all ||
        reads_as_version_1(scan.options())) {
      for (const SpecialEntry& entry : special) scan.add(entry.ordinal, entry.record);
    } else if (!special.empty()) {
      findings.left_out = special.size();
      findings.remarks.push_back(remark_on_bookkeeping(special.size(), special.front().key));
    }
  }

  [[nodiscard]] const Tree& choose(const SubDatabases& databases) const {
    const auto found =
        database_.empty() && databases.size() == 1 ? databases.begin() : databases.find(database_);
    if (found != databases.end()) return found->second;
    throw DataError(
        fmt::format("{}: {}; {}", source().name(),
                    database_.empty() ? "its records are in several sub-databases"
                                      : fmt::format("it has no sub-database '{}'", database_),
                    databases.empty() ? "leave `database` unset"
                                      : "set `database` to one of " + list_names(databases)));
  }

  lmdb::File file_;
  std::string database_;
  Records records_;
  LmdbEntries entries_;
};

bool looks_like_lmdb(std::string_view head) { return lmdb::File::has_magic(as_bytes(head)); }

std::unique_ptr<Format> open_values(const FileSet& file, std::string_view head,
                                    const std::string& database, LmdbEntries entries,
                                    DescribeForeignFile describe_foreign) {
  if (looks_like_lmdb(head))
    return std::make_unique<Lmdb>(file, head, database, Records::values, entries);
  const std::string foreign = describe_foreign == nullptr ? "" : describe_foreign(head, "lmdb");
  throw DataError(fmt::format(
      "{}: {}", file.path(0),
      foreign.empty()
          ? "it has no LMDB header at offset 0; if it is an LMDB, restore it from a copy"
          : foreign));
}

std::unique_ptr<Format> open_data_file(const DataFiles& data, const OpenContext& context) {
  const FileSet& files = data.files;
  if (files.size() == 1)
    return open_values(files, data.head, context.options.database, LmdbEntries::samples,
                       data.describe_foreign);
  throw DataError(
      fmt::format("{}: an LMDB is read on its own, and this is {} files; name one, such as {}",
                  files.name(), files.size(), files.path(0)));
}

}  // namespace

extern const FormatType kLmdbFormat{.name = "lmdb",
                                    .matches = looks_like_lmdb,
                                    .open = open_data_file,
                                    .database_file = "data.mdb"};

std::unique_ptr<Format> open_lmdb(const std::filesystem::path& file, const std::string& database,
                                  const IoSetup& io, Notes& notes, LmdbEntries entries,
                                  DescribeForeignFile describe_foreign) {
  const FileSet files(std::make_shared<LocalFile>(file, io, notes));
  return open_values(files, files.read(0, 0, kPageBytes), database, entries, describe_foreign);
}

std::unique_ptr<Format> open_lmdb_keys(const Format& lmdb, const std::string& database) {
  return std::make_unique<Lmdb>(lmdb.files(), lmdb.files().read(0, 0, kPageBytes), database,
                                Records::keys, LmdbEntries::all);
}

}  // namespace forebay
