#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/ids.hpp"

namespace forebay {

// Lines blocks up by their claim to the cache, each in a slot of its own size. A cache holds the
// first so many slots, so a larger cache holds all that a smaller one does.
class SlotTable {
 public:
  static constexpr std::uint32_t kNoSlot = ~std::uint32_t{0};

  // Sampled sizes are only likely. A cache then gives each block its room once it is made.
  enum class Sizes { known, sampled };

  // `demand` is by block, or empty if it is the same for all. The blocks in most demand come first,
  // cache_priority() breaks ties, and a block with no demand gets no slot.
  explicit SlotTable(std::span<const std::uint64_t> block_sizes,
                     std::span<const double> demand = {}, Sizes sizes = Sizes::known)
      : sizes_(sizes), slots_(block_sizes.size(), kNoSlot), starts_{0} {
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

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(blocks_.size()); }
  [[nodiscard]] bool has_sampled_sizes() const { return sizes_ == Sizes::sampled; }
  // By slot.
  [[nodiscard]] std::span<const BlockId> blocks() const { return blocks_; }
  [[nodiscard]] std::uint32_t slot_of(BlockId block) const { return slots_[block]; }
  // Of the slots in [first, end).
  [[nodiscard]] std::uint64_t bytes(std::uint32_t first, std::uint32_t end) const {
    return starts_[end] - starts_[first];
  }
  // How many slots, from `first` on, fit in `budget_bytes`.
  [[nodiscard]] std::uint32_t fitting(std::uint32_t first, std::uint64_t budget_bytes) const {
    const auto start = starts_.begin() + first;
    return static_cast<std::uint32_t>(
        std::upper_bound(start, starts_.end(), *start + budget_bytes) - start - 1);
  }

 private:
  Sizes sizes_;
  std::vector<BlockId> blocks_;
  std::vector<std::uint32_t> slots_;   // By block.
  std::vector<std::uint64_t> starts_;  // By slot, and one more.
};

}  // namespace forebay
