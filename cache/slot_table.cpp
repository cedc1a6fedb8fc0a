#include "cache/slot_table.hpp"

#include <algorithm>

namespace forebay {

SlotTable::SlotTable(std::span<const std::uint64_t> block_sizes, std::span<const double> demand)
    : slots_(block_sizes.size(), kNoSlot), starts_{0} {
  const auto demand_for = [&](BlockId block) { return demand.empty() ? 1 : demand[block]; };
  for (BlockId block{}; block < block_sizes.size(); ++block) {
    if (demand_for(block) > 0) blocks_.push_back(block);
  }
  std::ranges::sort(blocks_, {}, [&](BlockId block) {
    return std::pair(-demand_for(block), cache_priority(block));
  });
  for (std::uint32_t slot = 0; slot < size(); ++slot) {
    slots_[blocks_[slot]] = slot;
    starts_.push_back(starts_.back() + block_sizes[blocks_[slot]]);
  }
}

std::uint32_t SlotTable::fitting(std::uint32_t first, std::uint64_t budget_bytes) const {
  const auto start = starts_.begin() + first;
  return static_cast<std::uint32_t>(std::upper_bound(start, starts_.end(), *start + budget_bytes) -
                                    start - 1);
}

}  // namespace forebay
