#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

#include "base/ensure.hpp"

namespace forebay {

// Hands out contiguous pieces of a fixed space: each right after the last, or else in the first gap
// that fits. Pieces may be freed in any order, and two patterns never fragment the space:
//  - Pieces that are freed oldest first fit while they total `capacity` less the largest piece.
//  - Pieces of one size fit while they total `capacity`.
class RingAllocator {
 public:
  explicit RingAllocator(std::uint64_t capacity) : capacity_(capacity) { add_gap(0, capacity); }

  // The piece's offset, or nullopt if there is no room now.
  [[nodiscard]] std::optional<std::uint64_t> allocate(std::uint64_t size) {
    ensure(size > 0, "a piece has bytes");
    const auto fits = [&](const auto& gap) { return gap.second - gap.first >= size; };
    const auto next = gaps_.find(newest_end_);
    const auto gap = next != gaps_.end() && fits(*next) ? next : std::ranges::find_if(gaps_, fits);
    if (gap == gaps_.end()) return std::nullopt;
    // On wrapping round, the newest piece takes the unused end with it. If a small piece went there
    // later, the pieces would no longer lie in the order of their ages.
    if (gap != next && next != gaps_.end() && next->second == capacity_ && !pieces_.empty()) {
      std::prev(pieces_.end())->second = capacity_;
      gaps_.erase(next);
    }
    const auto [start, end] = *gap;
    gaps_.erase(gap);
    newest_end_ = pieces_[start] = start + size;
    add_gap(newest_end_, end);
    return start;
  }

  void free(std::uint64_t offset) {
    const auto piece = pieces_.extract(offset);
    ensure(!piece.empty(), "a piece is freed once");
    add_gap(offset, std::min(piece.mapped(), capacity_));
  }

  // No allocated byte may lie past `capacity`.
  void shrink_to(std::uint64_t capacity) {
    capacity_ = capacity;
    gaps_.erase(gaps_.lower_bound(capacity), gaps_.end());
    for (auto& [start, end] : gaps_) end = std::min(end, capacity);
  }

 private:
  void add_gap(std::uint64_t start, std::uint64_t end) {
    if (start >= end) return;
    if (const auto after = gaps_.extract(end)) end = after.mapped();
    const auto next = gaps_.lower_bound(start);
    if (next != gaps_.begin() && std::prev(next)->second == start) start = std::prev(next)->first;
    gaps_[start] = end;
  }

  std::uint64_t capacity_;
  std::uint64_t newest_end_ = ~std::uint64_t{0};
  std::map<std::uint64_t, std::uint64_t> pieces_;  // From start to end.
  std::map<std::uint64_t, std::uint64_t> gaps_;    // Likewise. No two touch.
};

}  // namespace forebay
