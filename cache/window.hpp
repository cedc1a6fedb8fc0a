#pragma once

#include <memory>
#include <optional>

#include "base/notes.hpp"
#include "base/posix.hpp"
#include "base/ring_allocator.hpp"
#include "cache/directory.hpp"
#include "cache/region.hpp"

namespace forebay {

// The memory that streamed blocks pass through. Private to a process, and never flushed: nothing in
// it outlives the run. For one thread at a time.
class Window {
 public:
  // In DRAM.
  explicit Window(Mapping dram);
  // In `region`, which maps the lease's file if there is one. `notes` must outlive it.
  Window(std::optional<CacheLease> lease, std::unique_ptr<Region> region, Notes& notes);

  [[nodiscard]] bool in_tier() const { return region_ != nullptr; }

  // Room to be overwritten; null if there is none now. RingAllocator says what is sure to fit. If
  // the file system is full, the window shrinks, with a warning.
  [[nodiscard]] std::byte* allocate(std::uint64_t size_bytes);
  void free(const std::byte* data) { space_.free(data - bytes_.data()); }
  void free_all() { space_ = RingAllocator(bytes_.size()); }

 private:
  Mapping dram_;
  std::optional<CacheLease> lease_;
  std::unique_ptr<Region> region_;
  Notes* notes_ = nullptr;
  std::span<std::byte> bytes_ = region_ ? region_->bytes() : dram_.bytes();
  std::uint64_t backed_bytes_ = dram_.size();  // A region is backed as it is first allocated.
  RingAllocator space_{bytes_.size()};
};

}  // namespace forebay
