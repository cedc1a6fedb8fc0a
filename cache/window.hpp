#pragma once

#include <memory>
#include <optional>

#include "base/notes.hpp"
#include "base/posix.hpp"
#include "base/ring_allocator.hpp"
#include "cache/directory.hpp"
#include "cache/tier.hpp"

namespace forebay {

// The memory that streamed blocks pass through. Private to a process, and never flushed: nothing in
// it outlives the run. For one thread at a time.
class Window {
 public:
  // In DRAM.
  explicit Window(Mapping dram);
  // In `tier`, which maps the lease's file if there is one. `notes` must outlive it.
  Window(std::optional<CacheLease> lease, std::unique_ptr<Tier> tier, Notes& notes);

  [[nodiscard]] bool in_tier() const { return tier_ != nullptr; }

  [[nodiscard]] std::uint64_t size() const { return bytes_.size(); }
  // Room to be overwritten, for a user that lays the window out itself. Null, with a warning, if
  // the file system is full; the window has then shrunk.
  [[nodiscard]] std::byte* at(std::uint64_t offset, std::uint64_t size_bytes);

  // Frees all of it for the calls below. It is a ring, in which room comes free in the order in
  // which it was taken; or, if `slot_bytes` is above 0, slots of that size, which come free in any.
  void reset(std::uint64_t slot_bytes);
  // Null if there is no room now.
  [[nodiscard]] std::byte* take(std::uint64_t size_bytes);
  void give_back(const std::byte* data);

 private:
  Mapping dram_;
  std::optional<CacheLease> lease_;
  std::unique_ptr<Tier> tier_;
  Notes* notes_ = nullptr;
  std::span<std::byte> bytes_;
  std::uint64_t backed_bytes_;
  RingAllocator space_;
  std::deque<const std::byte*> in_ring_;  // Oldest first; null if given back.
  std::uint64_t slot_bytes_ = 0;
  std::vector<std::uint64_t> free_slots_;  // Offsets.
};

}  // namespace forebay
