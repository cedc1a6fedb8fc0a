#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace forebay {

// The order in which blocks earn a lasting place: by the fractional part of number x golden ratio.
// Every prefix of it is spread evenly over the file, so hits and misses alternate in any order, and
// a larger cache holds all that a smaller one did.
class Ranking {
 public:
  static constexpr std::uint32_t kUnranked = ~std::uint32_t{0};

  // `demand` is by block, unless it is the same for all. The most wanted come first, and those with
  // none are left out.
  explicit Ranking(std::span<const std::uint64_t> block_sizes, std::span<const double> demand = {});

  // That fraction, in 64 bits: the product's overflow drops its whole part. The lowest comes first.
  static constexpr std::uint64_t priority(std::uint64_t block) {
    return block * 0x9E3779B97F4A7C15;
  }

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(blocks_.size()); }
  // By rank.
  [[nodiscard]] std::span<const std::uint32_t> blocks() const { return blocks_; }
  [[nodiscard]] std::uint32_t rank_of(std::uint32_t block) const { return ranks_[block]; }
  // Of the blocks ranked in [first, end).
  [[nodiscard]] std::uint64_t bytes(std::uint32_t first, std::uint32_t end) const {
    return starts_[end] - starts_[first];
  }
  // How many blocks, from rank `first` on, fit in `budget_bytes`.
  [[nodiscard]] std::uint32_t fitting(std::uint32_t first, std::uint64_t budget_bytes) const;

 private:
  std::vector<std::uint32_t> blocks_;
  std::vector<std::uint32_t> ranks_;   // By block.
  std::vector<std::uint64_t> starts_;  // By rank, and one more: the bytes ranked before.
};

}  // namespace forebay
