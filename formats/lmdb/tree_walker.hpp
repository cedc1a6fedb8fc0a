#pragma once

#include <functional>

#include "base/notes.hpp"
#include "base/scratch.hpp"
#include "formats/lmdb/pages.hpp"
#include "io/extent_reader.hpp"

namespace forebay::lmdb {

// Walks trees a level at a time, each level in file order, so that a disk's head only moves on.
class TreeWalker {
 public:
  enum class Records { values, keys };

  struct Visitor {
    // Ordinals rise in key order.
    std::function<void(std::uint64_t ordinal, Extent record)> record;
    // Called instead of `record` for sub-databases, and for keys that suggest bookkeeping or a
    // label.
    std::function<void(std::uint64_t ordinal, const Entry& entry)> other;
  };

  // What the tree's records are: an entry's key, or its value.
  [[nodiscard]] Extent record_of(const Entry& entry) const {
    return records_ == Records::keys ? Extent{entry.key_offset, entry.key.size()} : entry.value;
  }

  TreeWalker(const File& file, Records records, Notes& notes);

  // Throws DataError.
  void walk(const Tree& tree, const Visitor& visitor);
  [[nodiscard]] std::uint64_t bytes_read() const { return swept_bytes_ + reader_.bytes_read(); }

 private:
  struct Link {
    std::uint64_t page;
    std::uint64_t place;  // In key order, within its level.
  };
  using Level = ScratchArray<Link>;
  struct SweptPage {
    std::uint64_t number;
    std::uint64_t first_node;
    std::uint32_t nodes;
    Page::Kind kind;
  };

  // If the values lie in the leaves, the branches are so close together that a disk takes as long
  // to read them as the whole file. So one pass indexes every page that could belong to a tree.
  void sweep();
  void note(std::uint64_t number, Page::Kind kind, Bytes bytes);
  // Visits the nodes of a level's pages, and returns their count. For a branch's node, the visitor
  // gets the child's page number as the record's offset.
  std::uint64_t read(Level& level, Page::Kind kind, const Visitor& visitor);
  void visit(const Page& page, Page::Kind kind, std::uint64_t place, const Visitor& visitor) const;

  const File& file_;
  Records records_;
  Notes& notes_;
  ExtentReader reader_;
  ScratchArray<SweptPage> swept_;  // By number.
  ScratchArray<Extent> swept_nodes_;
  std::uint64_t swept_bytes_ = 0;
};

}  // namespace forebay::lmdb
