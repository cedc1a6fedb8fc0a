#include "cache/ranking.hpp"

#include <algorithm>
#include <numeric>

namespace forebay {

Ranking::Ranking(std::span<const std::uint64_t> block_sizes)
    : ranks_(block_sizes.size()), starts_(block_sizes.size() + 1) {
  std::vector<std::uint32_t> blocks(block_sizes.size());
  std::iota(blocks.begin(), blocks.end(), 0);
  std::sort(blocks.begin(), blocks.end(),
            [](std::uint32_t a, std::uint32_t b) { return priority(a) < priority(b); });
  for (std::uint32_t rank = 0; rank < size(); ++rank) {
    ranks_[blocks[rank]] = rank;
    starts_[rank + 1] = starts_[rank] + block_sizes[blocks[rank]];
  }
}

std::uint32_t Ranking::fitting(std::uint32_t first, std::uint64_t budget_bytes) const {
  const auto start = starts_.begin() + first;
  return static_cast<std::uint32_t>(std::upper_bound(start, starts_.end(), *start + budget_bytes) -
                                    start - 1);
}

}  // namespace forebay
