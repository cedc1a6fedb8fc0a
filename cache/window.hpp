#pragma once

#include <memory>
#include <optional>

#include "base/posix.hpp"
#include "base/ring_allocator.hpp"
#include "cache/directory.hpp"
#include "cache/tier.hpp"

namespace forebay {

// The memory that streamed blocks pass through, first in, first out. Private to a loader, and never
// flushed: nothing in it outlives the run. For one thread at a time.
class Window {
 public:
  // In DRAM.
  explicit Window(std::uint64_t size_bytes)
      : dram_(Mapping::anonymous(size_bytes)), bytes_(dram_.bytes()), space_(size_bytes) {}
  // In `tier`, which maps the lease's file.
  Window(CacheLease lease, std::unique_ptr<Tier> tier)
      : lease_(std::move(lease)),
        tier_(std::move(tier)),
        bytes_(tier_->bytes()),
        space_(bytes_.size()) {}

  [[nodiscard]] bool in_tier() const { return tier_ != nullptr; }

  // Null if there is no room now.
  [[nodiscard]] std::byte* take(std::uint64_t size_bytes) {
    const auto offset = space_.allocate(size_bytes);
    return offset ? bytes_.data() + *offset : nullptr;
  }
  void free_oldest() { space_.free_oldest(); }
  void free_all() { space_ = RingAllocator(bytes_.size()); }

 private:
  Mapping dram_;
  std::optional<CacheLease> lease_;
  std::unique_ptr<Tier> tier_;
  std::span<std::byte> bytes_;
  RingAllocator space_;
};

}  // namespace forebay
