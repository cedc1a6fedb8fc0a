#include "runtime/serve/overlays.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace forebay {

class Overlays::View {
 public:
  struct Laid {
    const std::byte* data;
    bool stays;
    std::vector<Extent> pages;  // From the view's start.
  };

  Mapped mapped;
  std::byte* spare;  // The same pages of the file, mapped again. Null once the view is given back.
  std::size_t index;
  std::uint64_t copied_bytes = 0;  // A copy has no spare, and takes no blocks.
  std::unordered_map<BlockId, Laid> blocks{};

  // Of extra blocks that last. They lie among the pages of others, and must outlast those.
  struct Inlay {
    std::uint64_t size;
    const std::byte* data;
    BlockId block;
  };
  std::map<std::uint64_t, Inlay> inlays{};  // By offset from the view's start.
};

namespace {

// Shows pages of a shared mapping at a second address too, in one step for any thread that reads
// there.
bool mirror(const std::byte* from, std::byte* to, std::size_t size) {
  return ::mremap(const_cast<std::byte*>(from), 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to;
}

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

}  // namespace

std::shared_ptr<Overlays::View> Overlays::add(const Mapped& mapped, int fd,
                                              std::uint64_t file_offset, int advice) {
  if (::sysconf(_SC_PAGESIZE) != kPageBytes) return nullptr;
  const std::lock_guard lock(mutex_);
  const std::size_t index = free_index();
  if (index == kMostViews) return nullptr;
  void* const spare =
      ::mmap(nullptr, mapped.in_source.size, PROT_READ, mapped.is_shared ? MAP_SHARED : MAP_PRIVATE,
             fd, static_cast<off_t>(file_offset));
  if (spare == MAP_FAILED) return nullptr;
  ::madvise(spare, mapped.in_source.size, advice);
  return keep({mapped, static_cast<std::byte*>(spare), index});
}

bool Overlays::add_copy(const Mapped& mapped, std::uint64_t bytes, std::uint64_t most_bytes) {
  const std::lock_guard lock(mutex_);
  const std::size_t index = free_index();
  if (index == kMostViews || copied_bytes_ + bytes > most_bytes) return false;
  keep({mapped, nullptr, index, bytes});
  copied_bytes_ += bytes;
  return true;
}

std::size_t Overlays::free_index() const {
  return static_cast<std::size_t>(std::ranges::find(views_, nullptr) - views_.begin());
}

std::shared_ptr<Overlays::View> Overlays::keep(View view) {
  const std::size_t index = view.index;
  views_.resize(std::max(views_.size(), index + 1));
  views_[index] = std::make_shared<View>(std::move(view));
  const Mapped& mapped = views_[index]->mapped;
  bounds_[index].start = number_of(mapped.address);
  bounds_[index].end = number_of(mapped.address) + mapped.in_source.size;
  bounds_used_ = views_.size();
  return views_[index];
}

bool Overlays::lay(View& view, const BlockLayout& layout, BlockId block, const std::byte* data,
                   bool stays) {
  const std::lock_guard lock(mutex_);
  if (view.blocks.contains(block)) return true;
  const bool is_renewable = !view.mapped.tree;
  while (is_renewable && !renewable_.empty() &&
         overlays_ + layout[block].extent_count > kMostOverlays) {
    const auto [oldest, its_block] = renewable_.front();
    renewable_.pop_front();
    take_off(*oldest, its_block);
  }
  if (lay_locked(view, layout, block, data, stays) == 0) return false;
  if (is_renewable && stays) renewable_.emplace_back(&view, block);
  return true;
}

std::uint64_t Overlays::lay_on_all(std::uint64_t tree, const BlockLayout& layout, BlockId block,
                                   const std::byte* data) {
  const std::lock_guard lock(mutex_);
  std::uint64_t bytes = 0;
  for (const auto& view : views_) {
    if (view && view->mapped.tree == tree && !view->blocks.contains(block))
      bytes += lay_locked(*view, layout, block, data, true);
  }
  return bytes;
}

std::uint64_t Overlays::lay_locked(View& view, const BlockLayout& layout, BlockId block,
                                   const std::byte* data, bool stays) {
  if (view.spare == nullptr) return 0;
  const Extent shown = view.mapped.in_source;
  std::uint64_t bytes = 0;
  for (const BlockExtent& extent : layout.extents(block)) {
    const std::uint64_t start = std::max(shown.offset, extent.pages.offset);
    const Extent pages{start - shown.offset,
                       left_after(std::min(shown.end(), extent.pages.end()), start)};
    if (pages.size == 0 || overlays_ == kMostOverlays) continue;
    // Noted first: if the note cannot be made, nothing has been laid.
    view.blocks.try_emplace(block, View::Laid{data, stays, {}})
        .first->second.pages.push_back(pages);
    ++overlays_;
    const std::byte* const from = data + extent.offset_in_block + (start - extent.pages.offset);
    if (!mirror(from, view.mapped.address + pages.offset, pages.size)) {
      restore(view);
      return 0;
    }
    if (stays && layout.is_extra(block)) view.inlays[pages.offset] = {pages.size, from, block};
    bytes += pages.size;
  }
  return bytes;
}

bool Overlays::take_off(View& view, BlockId block) {
  const std::vector<Extent>& all_pages = view.blocks.at(block).pages;
  for (const Extent& pages : all_pages) {
    if (!mirror(view.spare + pages.offset, view.mapped.address + pages.offset, pages.size))
      return restore(view);
    for (auto inlay = view.inlays.lower_bound(pages.offset);
         inlay != view.inlays.end() && inlay->first < pages.end();) {
      const auto [size, data, owner] = inlay->second;
      if (owner != block && !mirror(data, view.mapped.address + inlay->first, size))
        return restore(view);
      inlay = owner == block ? view.inlays.erase(inlay) : std::next(inlay);
    }
  }
  overlays_ -= all_pages.size();
  view.blocks.erase(block);
  return true;
}

bool Overlays::lift(BlockId block, const std::byte* data) {
  const std::lock_guard lock(mutex_);
  bool lifted = true;
  for (const auto& view : views_) {
    if (!view) continue;
    const auto laid = view->blocks.find(block);
    if (laid != view->blocks.end() && laid->second.data == data && !laid->second.stays)
      lifted &= take_off(*view, block);
  }
  return lifted;
}

bool Overlays::restore(View& view) {
  if (view.spare == nullptr && view.copied_bytes == 0) return true;
  const std::size_t size = view.mapped.in_source.size;
  if (view.spare == nullptr) {
    copied_bytes_ -= std::exchange(view.copied_bytes, 0);
  } else if (view.blocks.empty()) {
    ::munmap(view.spare, size);
  } else if (::mremap(view.spare, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, view.mapped.address) ==
             MAP_FAILED) {
    return false;  // The process is out of mappings.
  }
  view.spare = nullptr;
  for (const auto& [block, laid] : view.blocks) overlays_ -= laid.pages.size();
  view.blocks.clear();
  view.inlays.clear();
  std::erase_if(renewable_, [&](const auto& entry) { return entry.first == &view; });
  bounds_[view.index].end = 0;
  views_[view.index] = nullptr;  // Last, as it may end the view.
  return true;
}

bool Overlays::has_view_in(const void* address, std::size_t size) const {
  return std::ranges::any_of(std::span(bounds_).first(bounds_used_), [&](const Bounds& bounds) {
    return number_of(address) < bounds.end && bounds.start < number_of(address) + size;
  });
}

template <class Condition>
void Overlays::restore_if(Condition condition) {
  for (const auto& view : views_) {
    if (view && condition(view->mapped)) restore(*view);
  }
}

void Overlays::release(const void* address, std::size_t size) {
  const std::lock_guard lock(mutex_);
  restore_if([&](const Mapped& mapped) {
    return number_of(address) < number_of(mapped.address) + mapped.in_source.size &&
           number_of(mapped.address) < number_of(address) + size;
  });
}

void Overlays::release_file(std::uint64_t inode) {
  const std::lock_guard lock(mutex_);
  restore_if([&](const Mapped& mapped) { return mapped.tree && mapped.inode == inode; });
}

void Overlays::release(View& view) {
  const std::lock_guard lock(mutex_);
  restore(view);
}

void Overlays::after_fork_in_child() {
  for (const auto& slot : views_) {
    const std::shared_ptr<View> view = slot;
    if (!view) continue;
    std::vector<BlockId> passing;
    for (const auto& [block, laid] : view->blocks) {
      if (!laid.stays) passing.push_back(block);
    }
    for (const BlockId block : passing) {
      // Rather a crash than wrong bytes.
      if (view->spare != nullptr && !take_off(*view, block))
        ::mprotect(view->mapped.address, view->mapped.in_source.size, PROT_NONE);
    }
  }
  mutex_.unlock();
}

}  // namespace forebay
