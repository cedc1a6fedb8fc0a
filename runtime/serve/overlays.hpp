#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "formats/index/block_layout.hpp"

namespace forebay {

// Lays cached blocks over a program's own read-only mappings of the source, and takes them off
// again. The program's pointers never change and always show the file's bytes, from the one or from
// the other, so nobody has to know how long it keeps them.
//
// One for a process. Thread-safe. It holds no descriptors.
class Overlays {
 public:
  // Well within the kernel's default limit of 65,530 mappings, of which an overlay takes two.
  static constexpr std::size_t kMostOverlays = 8192;

  // What the program has mapped, up to the end of the file's last page.
  struct Mapped {
    std::byte* address;
    Extent in_source;
    bool is_shared;  // By MAP_SHARED. Only then can single blocks be taken off.
    std::uint64_t inode;
    // For a plain file, whose use cannot be seen: the key of its dataset. Unset for a database,
    // whose blocks are laid at each use, and so can make way for others.
    std::optional<std::uint64_t> tree{};
  };
  class View;

  // `fd` and `file_offset` are as the program gave them to mmap. Null if it cannot be done.
  [[nodiscard]] std::shared_ptr<View> add(const Mapped& mapped, int fd, std::uint64_t file_offset,
                                          int advice);

  // Counts a mapping that shows a private copy of `bytes`, until it is released; unless copies
  // would then pass `most_bytes`.
  [[nodiscard]] bool add_copy(const Mapped& mapped, std::uint64_t bytes, std::uint64_t most_bytes);

  // Whether the block now lies over the view. `data` is in a shared, read-only mapping. Unless the
  // block `stays`, lift() is due before that memory takes other bytes.
  bool lay(View& view, const BlockLayout& layout, BlockId block, const std::byte* data, bool stays);
  // A block that stays, over each of a tree's views. Returns the bytes newly covered.
  std::uint64_t lay_on_all(std::uint64_t tree, const BlockLayout& layout, BlockId block,
                           const std::byte* data);
  // Whether no view shows that memory any more.
  [[nodiscard]] bool lift(BlockId block, const std::byte* data);

  // Takes no lock, since an allocator may ask while it holds its own.
  [[nodiscard]] bool has_view_in(const void* address, std::size_t size) const;
  // These give views back to the program as it mapped them, for good.
  void release(const void* address, std::size_t size);
  void release_file(std::uint64_t inode);
  void release(View& view);

  // For pthread_atfork. A child keeps the blocks that last; its parent will reuse the others'
  // memory.
  void before_fork() { mutex_.lock(); }
  void after_fork_in_parent() { mutex_.unlock(); }
  void after_fork_in_child();

 private:
  static constexpr std::size_t kMostViews = 4096;

  struct Bounds {
    std::atomic<std::uintptr_t> start;
    std::atomic<std::uintptr_t> end;
  };

  // These need the lock.
  [[nodiscard]] std::size_t free_index() const;
  std::shared_ptr<View> keep(View view);
  std::uint64_t lay_locked(View& view, const BlockLayout& layout, BlockId block,
                           const std::byte* data, bool stays);
  bool take_off(View& view, BlockId block);
  bool restore(View& view);
  template <class Condition>
  void restore_if(Condition condition);

  std::mutex mutex_;
  std::vector<std::shared_ptr<View>> views_;  // Some are null. Each has the bounds of its index.
  std::array<Bounds, kMostViews> bounds_{};
  std::atomic<std::size_t> bounds_used_ = 0;
  std::size_t overlays_ = 0;
  std::uint64_t copied_bytes_ = 0;
  // Lasting blocks that are laid again whenever they are used, oldest first: they can make way.
  std::deque<std::pair<View*, BlockId>> renewable_;
};

}  // namespace forebay
