#include "cache/ranking.hpp"

#include <algorithm>

namespace forebay {

Ranking::Ranking(std::span<const std::uint64_t> block_sizes, std::span<const double> demand)
    : ranks_(block_sizes.size(), kUnranked), starts_{0} {
  const auto demand_for = [&](std::uint32_t block) { return demand.empty() ? 1 : demand[block]; };
  for (std::uint32_t block = 0; block < block_sizes.size(); ++block) {
    if (demand_for(block) > 0) blocks_.push_back(block);
  }
  std::ranges::sort(blocks_, {}, [&](std::uint32_t block) {
    return std::pair(-demand_for(block), priority(block));
  });
  for (std::uint32_t rank = 0; rank < size(); ++rank) {
    ranks_[blocks_[rank]] = rank;
    starts_.push_back(starts_.back() + block_sizes[blocks_[rank]]);
  }
}

std::uint32_t Ranking::fitting(std::uint32_t first, std::uint64_t budget_bytes) const {
  const auto start = starts_.begin() + first;
  return static_cast<std::uint32_t>(std::upper_bound(start, starts_.end(), *start + budget_bytes) -
                                    start - 1);
}

}  // namespace forebay
