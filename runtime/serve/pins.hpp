#pragma once

#include <list>
#include <optional>
#include <vector>

#include "base/ensure.hpp"
#include "base/ids.hpp"

namespace forebay {

// Which blocks may leave a window that several readers share. A block keeps its room while it is
// pinned, and then until another block needs the room. Not thread-safe.
class Pins {
 public:
  explicit Pins(std::size_t blocks) : entries_(blocks) {}

  // Any block may be pinned, whether it is in the window or not.
  void pin(BlockId block) {
    Entry& entry = entries_[block];
    if (entry.count++ == 0 && entry.is_in_window) unpinned_.erase(entry.in_unpinned);
  }
  // Returns whether the block may now leave the window.
  bool unpin(BlockId block) {
    Entry& entry = entries_[block];
    ensure(entry.count > 0, "a block is unpinned as often as it is pinned");
    if (--entry.count > 0 || !entry.is_in_window) return false;
    entry.in_unpinned = unpinned_.insert(unpinned_.end(), block);
    return true;
  }
  [[nodiscard]] std::uint32_t count(BlockId block) const { return entries_[block].count; }

  // The block must be pinned.
  void enter_window(BlockId block) { entries_[block].is_in_window = true; }
  // Takes out of the window the block that has been unpinned longest, if there is one.
  [[nodiscard]] std::optional<BlockId> evict() {
    if (unpinned_.empty()) return std::nullopt;
    const BlockId block = unpinned_.front();
    unpinned_.pop_front();
    entries_[block].is_in_window = false;
    return block;
  }

 private:
  struct Entry {
    std::uint32_t count = 0;
    bool is_in_window = false;
    std::list<BlockId>::iterator in_unpinned;
  };

  std::vector<Entry> entries_;
  std::list<BlockId> unpinned_;  // Of the blocks in the window, oldest first.
};

}  // namespace forebay
