#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "formats/index/block_layout.hpp"

namespace forebay {

// Which blocks have room in a window that several readers share. A block keeps its room while it is
// pinned, and after that until another needs it, longest unpinned first. Not thread-safe.
class Shelf {
 public:
  // Called before a block loses its room. If it returns false, that room is never used again.
  using Evict = std::function<bool(std::uint32_t block)>;

  // `layout` must outlive it.
  Shelf(const BlockLayout& layout, std::uint64_t capacity_bytes, Evict evict);

  // Room for a block that has none, as an offset; or nullopt, if pinned blocks leave none.
  [[nodiscard]] std::optional<std::uint64_t> place(std::uint32_t block);

  void evict_unpinned();

  // Any block may be pinned, whether it has room here or not.
  void pin(std::uint32_t block);
  // Whether that has made room.
  bool unpin(std::uint32_t block);
  [[nodiscard]] std::uint32_t pins(std::uint32_t block) const { return entries_[block].pins; }

 private:
  struct Entry {
    std::uint32_t pins = 0;

    std::optional<std::uint64_t> offset;
    std::list<std::uint32_t>::iterator in_unpinned;
  };

  void evict_oldest();

  const BlockLayout& layout_;
  Evict evict_;
  std::vector<Entry> entries_;
  std::list<std::uint32_t> unpinned_;            // Of those with room, oldest first.
  std::map<std::uint64_t, std::uint64_t> gaps_;  // Start to end; no two touch.
};

}  // namespace forebay
