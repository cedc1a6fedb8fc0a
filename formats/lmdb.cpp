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
        [&](std::uint64_t i, lmdb::Bytes bytes) {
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

// Names come from the file, so they are made safe for a terminal.
std::string list_names(const SubDatabases& databases) {
  constexpr std::size_t kLongestList = 200;
  std::string list;
  for (const auto& [name, tree] : databases) {
    if (list.size() > kLongestList) return list + ", ...";
    list += list.empty() ? "'" : ", '";
    for (const char letter : name) list += static_cast<unsigned char>(letter) < ' ' ? '?' : letter;
    list += "'";
  }
  return list;
}

class Lmdb final : public Format {
 public:
  enum class Records { values, keys };

  Lmdb(std::shared_ptr<const Source> source, lmdb::Bytes head, std::string database,
       Records records)
      : source_(std::move(source)),
        file_(*source_, head),
        database_(std::move(database)),
        records_(records) {}

  [[nodiscard]] std::string_view name() const override { return "lmdb"; }
  [[nodiscard]] const Source& source() const override { return *source_; }

  [[nodiscard]] Source::Identity identity() const override {
    // The transaction tells apart two commits within one tick of the file system's clock.
    const Source::Identity file = source_->identity();
    return {file.location + '\0' + database_ +
                (records_ == Records::keys ? std::string("\0keys", 5) : ""),
            fmt::format("{} {}", file.version, file_.transaction())};
  }

  [[nodiscard]] std::vector<const Decoder*> decoders() const override {
    if (records_ == Records::keys) return {&bytes_decoder()};
    return {&datum_decoder(), &bytes_decoder()};
  }

  ScanResult scan(IndexBuilder& index, Notes& notes) const override {
    TreeWalker walker(file_, notes);
    SubDatabases databases;
    walker.walk(file_.main_tree(), [&](std::uint64_t rank, const Entry& entry) {
      if (!entry.tree.empty()) {
        // LMDB 1.0 stores a name with its terminator.
        databases.emplace(entry.key.substr(0, entry.key.find('\0')), Tree::parse(entry.tree));
      } else if (database_.empty()) {
        index.add(rank, record_of(entry));
      }
    });

    std::string remark;
    if (!database_.empty() || (index.records() == 0 && !databases.empty())) {
      walker.walk(choose(databases), [&](std::uint64_t rank, const Entry& entry) {
        if (entry.tree.empty()) index.add(rank, record_of(entry));
      });
      if (database_.empty()) remark = "reading the only sub-database, " + list_names(databases);
    } else if (!databases.empty()) {
      remark = "reading the main database; set `database` for one of " + list_names(databases);
    }
    return {walker.bytes_read(), remark};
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
        fmt::format("{}: {}; {}", source_->name(),
                    database_.empty() ? "its records are in several sub-databases"
                                      : fmt::format("it has no sub-database '{}'", database_),
                    databases.empty() ? "leave `database` unset"
                                      : "set `database` to one of " + list_names(databases)));
  }

  std::shared_ptr<const Source> source_;
  lmdb::File file_;
  std::string database_;
  Records records_;
};

}  // namespace

bool looks_like_lmdb(std::span<const std::byte> head) { return lmdb::File::has_magic(head); }

std::unique_ptr<Format> open_lmdb(std::unique_ptr<Source> source, std::span<const std::byte> head,
                                  const std::string& database) {
  return std::make_unique<Lmdb>(std::move(source), head, database, Lmdb::Records::values);
}

std::unique_ptr<Format> open_lmdb_keys(const Source& source, const std::string& database) {
  const std::vector<std::byte> head =
      ExtentReader(source, kPageBytes).copy({0, std::min(source.size(), kPageBytes)});
  const std::shared_ptr<const Source> unowned(std::shared_ptr<void>(), &source);
  return std::make_unique<Lmdb>(unowned, head, database, Lmdb::Records::keys);
}

}  // namespace forebay
