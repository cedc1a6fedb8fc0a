#pragma once

#include <cstdint>
#include <deque>
#include <optional>

namespace forebay {

// Hands out contiguous pieces of a fixed space, which come back oldest first. Pieces that total
// `capacity` less the largest of them always fit together.
class RingAllocator {
 public:
  explicit RingAllocator(std::uint64_t capacity) : capacity_(capacity) {}

  // Where a new piece would go, or nullopt if there is no room now. `size` must not be 0.
  [[nodiscard]] std::optional<std::uint64_t> next_offset(std::uint64_t size) const {
    std::uint64_t start = starts_.empty() ? 0 : end_;
    std::uint64_t limit = capacity_;
    if (!starts_.empty()) {
      const bool wrapped = end_ <= starts_.front();
      if (wrapped || size > capacity_ - end_) limit = starts_.front();
      if (!wrapped && size > capacity_ - end_) start = 0;
    }
    if (size > limit - start) return std::nullopt;
    return start;
  }

  std::optional<std::uint64_t> allocate(std::uint64_t size) {
    const std::optional<std::uint64_t> start = next_offset(size);
    if (start) {
      starts_.push_back(*start);
      end_ = *start + size;
    }
    return start;
  }

  void free_oldest() { starts_.pop_front(); }
  // No piece may lie past `capacity`.
  void shrink_to(std::uint64_t capacity) { capacity_ = capacity; }

 private:
  std::uint64_t capacity_;
  std::deque<std::uint64_t> starts_;
  std::uint64_t end_ = 0;  // Of the newest piece.
};

}  // namespace forebay
