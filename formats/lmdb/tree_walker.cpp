#include "formats/lmdb/tree_walker.hpp"

#include <fmt/core.h>

#include "forebay/error.hpp"
#include "formats/database_keys.hpp"
#include "io/sequential_reader.hpp"

namespace forebay::lmdb {
namespace {

constexpr std::uint64_t kScanBufferBytes = 8 * kMiB;
constexpr unsigned kDeepestTree = 32;  // liblmdb's own limit.
// An ordinal is a page's place in its level, followed by this many bits for the node's index.
constexpr unsigned kNodeBits = 16;

}  // namespace

TreeWalker::TreeWalker(const File& file, Records records, Notes& notes)
    : file_(file), records_(records), notes_(notes), reader_(file.source(), kScanBufferBytes) {}

void TreeWalker::walk(const Tree& tree, const Visitor& visitor) {
  if (tree.depth == 0 && tree.entries == 0) return;
  if (tree.depth == 0 || tree.depth > kDeepestTree)
    file_.damaged(0, fmt::format("a tree cannot be {} levels deep", tree.depth));
  const std::uint64_t page_bytes = file_.page_bytes();
  if (swept_bytes_ == 0 && tree.leaves > file_.source().size() / page_bytes / 2) sweep();

  Level level;
  level.push_back({file_.locate(0, tree.root, 0, page_bytes).offset / page_bytes, 0});
  for (unsigned depth = 1; depth < tree.depth; ++depth) {
    Level children;
    const auto add = [&](std::uint64_t ordinal, Extent child) {
      children.push_back({child.offset, ordinal});
    };
    read(level, Page::Kind::branch, {add, {}});
    children.sort_by([](const Link& link) { return link.place; });
    for (std::uint64_t place = 0; Link & link : children.items()) link.place = place++;
    level = std::move(children);
  }

  const std::uint64_t entries = read(level, Page::Kind::leaf, visitor);
  if (entries != tree.entries) {
    file_.damaged(tree.root, fmt::format("its tree should hold {} entries, and holds {}",
                                         tree.entries, entries));
  }
}

void TreeWalker::sweep() {
  const std::uint64_t pages = file_.source().size() / file_.page_bytes();
  SequentialReader reader(file_.source(), kScanBufferBytes);
  for (std::uint64_t number = 0; number < pages; ++number) {
    const Bytes bytes = reader.peek(number * file_.page_bytes(), file_.page_bytes());
    for (const Page::Kind kind : {Page::Kind::branch, Page::Kind::leaf}) {
      if (Page::is_of_kind(file_, number, kind, bytes)) note(number, kind, bytes);
    }
    notes_.progress("indexing", number + 1, pages);
  }
  swept_bytes_ = reader.bytes_read();
}

void TreeWalker::note(std::uint64_t number, Page::Kind kind, Bytes bytes) try {
  const std::uint64_t first = swept_nodes_.size();
  const Page page(file_, number, kind, bytes);
  visit(page, kind, 0,
        {[&](std::uint64_t /*ordinal*/, Extent node) { swept_nodes_.push_back(node); },
         [](std::uint64_t /*ordinal*/, const Entry& /*entry*/) {}});
  // A page with special entries is not kept, and is read again later.
  if (swept_nodes_.size() - first == page.size())
    swept_.push_back({number, first, static_cast<std::uint32_t>(page.size()), kind});
} catch (const DataError&) {
  // The page may be free. If a tree reaches it, it is read again and the error is thrown then.
  return;
}

std::uint64_t TreeWalker::read(Level& level, Page::Kind kind, const Visitor& visitor) {
  level.sort_by([](const Link& link) { return link.page; });
  std::uint64_t nodes = 0;
  Level unread;
  for (std::uint64_t before = 0; const Link& link : level.items()) {
    // This also keeps a crafted file from multiplying its pages level by level.
    if (link.page == std::exchange(before, link.page))
      file_.damaged(link.page, "the tree reaches it twice");
    const auto swept = std::ranges::lower_bound(swept_.items(), link.page, {}, &SweptPage::number);
    if (swept == swept_.items().end() || swept->number != link.page || swept->kind != kind) {
      unread.push_back(link);
      continue;
    }
    nodes += swept->nodes;
    for (std::uint64_t node = 0; node < swept->nodes; ++node) {
      visitor.record(link.place << kNodeBits | node,
                     swept_nodes_.items()[swept->first_node + node]);
      if ((swept->first_node + node + 1) % kItemsBetweenDrops == 0) swept_nodes_.drop_pages();
    }
  }

  const std::span<const Link> links = unread.items();
  reader_.read(
      links.size(),
      [&](std::uint64_t i) {
        return Extent{links[i].page * file_.page_bytes(), file_.page_bytes()};
      },
      [&](std::uint64_t i, Bytes bytes) {
        const Page page(file_, links[i].page, kind, bytes);
        nodes += page.size();
        visit(page, kind, links[i].place, visitor);
        if (kind == Page::Kind::leaf) notes_.progress("indexing", i + 1, links.size());
      });
  return nodes;
}

void TreeWalker::visit(const Page& page, Page::Kind kind, std::uint64_t place,
                       const Visitor& visitor) const {
  for (std::size_t node = 0; node < page.size(); ++node) {
    const std::uint64_t ordinal = place << kNodeBits | node;
    if (kind == Page::Kind::branch) {
      visitor.record(ordinal, {page.child(node), 0});
    } else if (const Entry entry = page.entry(node);
               !entry.tree.empty() || is_bookkeeping_key(entry.key, entry.value.size) ||
               is_key_of_first_label(entry.key)) {
      visitor.other(ordinal, entry);
    } else {
      visitor.record(ordinal, record_of(entry));
    }
  }
}

}  // namespace forebay::lmdb
