#pragma once

#include "runtime/order/balanced/class_cycle.hpp"
#include "runtime/order/order.hpp"

namespace forebay {

// Where the balanced order finds each class's records. It is a pure function of the dataset and the
// OrderSpec. Only `cycle` depends on the seed, so jobs with other seeds cache the same blocks.
struct ClassPlan {
  enum class Kind {
    left_out,   // Its weight is 0.
    rare,       // In extra blocks, which should stay.
    scattered,  // Also preloaded, but in the file's blocks, since it fits no other kind.
    own,        // In extra blocks of its own, which take turns.
    mixed,      // In the file's blocks, of which each sub-dataset has some.
  };
  struct Class {
    Kind kind = Kind::left_out;
    std::uint64_t first_rare = 0;  // Counting through the records of the rare blocks.
    // Of an own class, whose blocks go to the lanes in turn.
    BlockId first_block{};
    std::uint32_t blocks_in_lane = 0;
    std::uint32_t blocks_at_once = 0;
  };
  // The records of one class in a streamed block: a stretch of that class's positions.
  struct Segment {
    BlockId block;
    std::uint32_t class_number;
    std::uint32_t first;
    std::uint32_t records;
  };

  // Adds the extra blocks to `layout`. `class_table` must outlive it. Throws OptionError.
  ClassPlan(const Index& index, const ClassTable& class_table, BlockLayout& layout,
            const OrderSpec& spec);

  // How many of the mixed blocks a lane has, and how many visits it pays them in a sweep.
  [[nodiscard]] std::uint64_t mixed_blocks_in(std::uint64_t lane) const {
    return divide_up(left_after(mixed_blocks.size(), lane), lanes);
  }
  [[nodiscard]] std::uint64_t mixed_visits_in(std::uint64_t lane) const {
    return std::max(mixed_blocks_in(lane), sub_datasets * epochs_in_sweep * fewest_mixed_blocks);
  }
  // By block: how often in an epoch these lanes would read it, were it not cached. Rare blocks
  // count as the most.
  [[nodiscard]] std::vector<double> demand(std::uint64_t blocks, std::uint64_t first_lane,
                                           std::uint64_t lane_count) const;

  const ClassTable& table;
  ClassCycle cycle;
  std::uint64_t lanes;
  std::vector<Class> classes;
  std::vector<Segment> segments;   // By block.
  std::uint64_t sub_datasets = 1;  // In an epoch, for each lane.

  std::uint32_t first_rare_block = 0;
  std::vector<std::uint64_t> rare_starts;  // By rare block, the most drawn first.
  std::vector<BlockId> preloaded_blocks;   // The rare ones, and those with scattered records.

  std::vector<BlockId> mixed_blocks;  // They go to the lanes in turn.
  std::uint64_t epochs_in_sweep = 1;
  std::uint64_t fewest_mixed_blocks = 0;  // In a sub-dataset.
};

// The order of one of a rank's lanes, counting from its first. All must outlive it.
std::unique_ptr<Ordering> make_balanced_order(const Index& index, const BlockLayout& layout,
                                              const ClassPlan& plan, const Lanes& lanes,
                                              std::uint64_t lane, std::uint64_t seed);

}  // namespace forebay
