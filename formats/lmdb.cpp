#include "formats/lmdb.hpp"

#include <fmt/core.h>

#include <map>

#include "forebay/error.hpp"
#include "formats/lmdb_pages.hpp"
#include "io/extent_reader.hpp"

namespace forebay {
namespace {

using lmdb::Entry;
using lmdb::Page;
using lmdb::Tree;

constexpr std::uint64_t kScanBufferBytes = 8 * kMiB;
constexpr unsigned kDeepestTree = 32;  // liblmdb's own limit.
// A rank is a page's place in its level, and then this many bits for a node's place in the page.
constexpr unsigned kNodeBits = 16;

// Walks trees a level at a time, each level in file order, so that a disk's head only moves on.
class TreeWalker {
 public:
  TreeWalker(const lmdb::File& file, Notes& notes)
      : file_(file), notes_(notes), reader_(file.source(), kScanBufferBytes) {}

  // Calls visit(rank, entry) for each entry. Ranks rise in key order.
  template <class Visit>
  void walk(const Tree& tree, Visit visit) {
    if (tree.depth == 0 && tree.entries == 0) return;
    if (tree.depth == 0 || tree.depth > kDeepestTree) {
      file_.damaged(0, fmt::format("a tree cannot be {} levels deep", tree.depth));
    }
    Level level;
    level.push_back(
        {file_.locate(0, tree.root, 0, file_.page_bytes()).offset / file_.page_bytes(), 0});
    for (unsigned depth = 1; depth < tree.depth; ++depth) level = children_of(level);

    std::uint64_t entries = 0;
    read(level, Page::Kind::leaf, [&](std::uint64_t rank, const Page& page, std::size_t node) {
      visit(rank, page.entry(node));
      ++entries;
    });
    if (entries != tree.entries) {
      file_.damaged(tree.root, fmt::format("its tree should hold {} entries, and holds {}",
                                           tree.entries, entries));
    }
  }

  [[nodiscard]] std::uint64_t bytes_read() const { return reader_.bytes_read(); }

 private:
  struct Link {
    std::uint64_t page;
    std::uint64_t place;  // In key order, within its level.
  };
  using Level = ScratchArray<Link>;

  Level children_of(Level& branches) {
    Level children;
    read(branches, Page::Kind::branch, [&](std::uint64_t rank, const Page& page, std::size_t node) {
      children.push_back({page.child(node), rank});
    });
    children.sort_by([](const Link& link) { return link.place; });
    std::uint64_t place = 0;
    for (Link& link : children.items()) link.place = place++;
    return children;
  }

  template <class VisitNode>
  void read(Level& level, Page::Kind kind, VisitNode visit) {
    level.sort_by([](const Link& link) { return link.page; });
    const std::span<const Link> links = level.items();
    const std::uint64_t page_bytes = file_.page_bytes();
    reader_.read(
        links.size(),
        [&](std::uint64_t i) {
          return Extent{links[i].page * page_bytes, page_bytes};
        },
        [&](std::uint64_t i, Bytes bytes) {
          // This also keeps a crafted file from multiplying its pages level by level.
          if (i > 0 && links[i].page == links[i - 1].page) {
            file_.damaged(links[i].page, "the tree reaches it twice");
          }
          const Page page(file_, links[i].page, kind, bytes);
          for (std::size_t node = 0; node < page.size(); ++node) {
            visit(links[i].place << kNodeBits | node, page, node);
          }
          if (kind == Page::Kind::leaf) notes_.progress("indexing", i + 1, links.size());
        });
  }

  const lmdb::File& file_;
  Notes& notes_;
  ExtentReader reader_;
};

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
  enum class Records { values, keys };

  Lmdb(FileSet file, std::string_view head, std::string database, Records records)
      : Format(std::move(file)),
        file_(source(), as_bytes(head)),
        database_(std::move(database)),
        records_(records) {}

  [[nodiscard]] std::string_view name() const override { return "lmdb"; }

  [[nodiscard]] Source::Identity identity() const override {
    // The transaction tells apart two commits within one tick of the file system's clock.
    const Source::Identity file = source().identity();
    return {file.location + '\0' + database_ +
                (records_ == Records::keys ? std::string("\0keys", 5) : ""),
            fmt::format("{} {}", file.version, file_.transaction())};
  }

  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view /*schema*/) const override {
    return records_ == Records::values ? make_datum_decoder() : nullptr;
  }

  void scan(Scan& scan) const override {
    TreeWalker walker(file_, scan.notes());
    SubDatabases databases;
    walker.walk(file_.main_tree(), [&](std::uint64_t rank, const Entry& entry) {
      if (!entry.tree.empty()) {
        // LMDB 1.0 stores a name with its terminator.
        databases.emplace(entry.key.substr(0, entry.key.find('\0')), Tree::parse(entry.tree));
      } else if (database_.empty()) {
        scan.add(rank, record_of(entry));
      }
    });

    std::vector<std::string>& remarks = scan.findings().remarks;
    if (!database_.empty() || (scan.records() == 0 && !databases.empty())) {
      walker.walk(choose(databases), [&](std::uint64_t rank, const Entry& entry) {
        if (entry.tree.empty()) scan.add(rank, record_of(entry));
      });
      if (database_.empty())
        remarks.push_back("reading the only sub-database, " + list_names(databases));
    } else if (!databases.empty()) {
      remarks.push_back("reading the main database; set `database` for one of " +
                        list_names(databases));
    }
    scan.count_read(walker.bytes_read());
  }

 private:
  [[nodiscard]] Extent record_of(const Entry& entry) const {
    return records_ == Records::keys ? Extent{entry.key_offset, entry.key.size()} : entry.value;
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
};

}  // namespace

bool looks_like_lmdb(std::string_view head) { return lmdb::File::has_magic(as_bytes(head)); }

std::unique_ptr<Format> open_lmdb(FileSet file, std::string_view head,
                                  const std::string& database) {
  if (!looks_like_lmdb(head)) {
    throw DataError(
        fmt::format("{}: it has no LMDB header at offset 0; restore it from a copy", file.path(0)));
  }
  return std::make_unique<Lmdb>(std::move(file), head, database, Lmdb::Records::values);
}

std::unique_ptr<Format> open_lmdb(const std::filesystem::path& file, const std::string& database,
                                  const IoSetup& io, Notes& notes) {
  const FileSet files(std::make_shared<LocalFile>(file, io, notes));
  return open_lmdb(files, files.read(0, 0, kPageBytes), database);
}

std::unique_ptr<Format> open_lmdb_keys(const Format& lmdb, const std::string& database) {
  return std::make_unique<Lmdb>(lmdb.files(), lmdb.files().read(0, 0, kPageBytes), database,
                                Lmdb::Records::keys);
}

}  // namespace forebay
