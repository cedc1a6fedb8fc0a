#pragma once

#include <tuple>

#include "runtime/plan/placement.hpp"

namespace forebay {

// Sizes that a job could have, and what they are worth.
struct Candidate {
  // The lower the better.
  [[nodiscard]] auto score() const {
    return std::tuple(missing_bytes, missing_mix, needs_tier, cost);
  }

  BlockStats blocks;
  bool is_measured;  // Otherwise `blocks` is an estimate.
  Roll roll{0};      // In the other orders, each block of a sub-dataset counts as a run.

  std::uint64_t missing_bytes = ~std::uint64_t{0};  // Of memory.
  std::uint64_t missing_mix = 0;                    // Runs that should be open, and are not.
  bool needs_tier = false;  // For a window that still streams if the cache has no room.
  double cost = 0;
};

// Places candidates in the stated budgets for one rank's share, and forecasts them on a hard disk:
// the slowest storage that people use. Orders without sub-datasets are modelled as if they had
// them.
class CostModel {
 public:
  CostModel(const OrderedData& data, const OrderNeeds& needs, const Overheads& overheads,
            const Options& options);

  struct Price {
    std::uint64_t missing_bytes;
    bool is_past_dram;                  // The least window that streams does not fit `dram`.
    std::uint64_t lavish_window_bytes;  // Of a window in the tier, past a quarter of that.
    double seconds;
  };
  [[nodiscard]] Price price(const Candidate& candidate) const;

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] std::uint64_t lanes() const { return lanes_; }
  // In an epoch of a lane.
  [[nodiscard]] std::uint64_t sub_datasets(const Candidate& candidate) const;
  // A lane may start and end within blocks.
  [[nodiscard]] std::uint64_t pieces_in_lane(const BlockStats& blocks) const {
    return divide_up(blocks.blocks, lanes_) + (lanes_ > 1 ? 2 : 0);
  }

 private:
  [[nodiscard]] Plan plan_for(const Candidate& candidate) const;
  [[nodiscard]] std::uint64_t tier_room(const BlockStats& blocks) const;

  Options options_;
  Overheads overheads_;
  std::uint64_t lanes_;
  std::uint64_t ranks_;
  bool has_cache_;
};

}  // namespace forebay
