#pragma once

#include <optional>

#include "runtime/plan/overheads.hpp"

namespace forebay {

// The room for a dataset that the shim serves. No batches are staged, the process may open more
// datasets, and its forked workers share only what is in the tier.
struct ShimBudget {
  std::uint64_t dram_bytes;  // What the process's other datasets have left.
  bool is_first = true;      // Otherwise those datasets may hold the cache too.
  std::uint64_t private_tier_bytes =
      0;  // What they hold of a tier that is not in the cache's files.
};

// One rank's job in figures: all that a placement, a forecast or a report needs.
struct Workload {
  // Takes all blocks to be of one size, and the host to have CPUs to spare.
  static Workload even(const Options& options, const Overheads& overheads, const BlockStats& blocks,
                       std::uint64_t open_bytes, std::uint64_t sub_datasets);

  // Makes an even() workload roll, in so many lanes.
  void roll_evenly(Roll lane_roll, std::uint64_t lanes) {
    roll = lane_roll;
    open_bytes = std::min(blocks.blocks, lanes * lane_roll.open_runs) * blocks.room_bytes;
    overheads.order_bytes += lane_roll.table_bytes() * blocks.blocks;
  }

  // What blocks that should take `bytes` are given besides, if there is room that nothing needs.
  [[nodiscard]] std::uint64_t slack_for(std::uint64_t bytes) const {
    return has_sampled_sizes ? round_up(bytes / 2 + blocks.largest_block_bytes) : 0;
  }

  Options options;
  Overheads overheads;
  BlockStats blocks;            // Those that the rank reads. `records` leaves out repeats.
  std::uint64_t payload_bytes;  // Of those records.
  std::uint64_t file_bytes;     // Likewise, as they are stored.
  std::uint64_t sub_dataset_bytes;
  std::uint64_t files = 1;         // That hold those records.
  bool packs_small_files = false;  // As in a CacheVerdict.
  bool is_computed = false;        // As in a Format.
  bool has_sampled_sizes = false;  // As in a BlockLayout.
  bool is_remote = false;          // Each block is then a request, so neighbours share no seek.

  // In an epoch. Sub-datasets are counted for one lane.
  std::uint64_t sub_datasets;
  std::uint64_t batches;
  // How often a block that streams is read, if the first so many slots stay.
  std::function<double(std::uint32_t staying)> reads_per_block;

  std::optional<Roll> roll{};         // Of each lane.
  std::uint64_t open_bytes;           // As Ordering::most_open_bytes(), if each block is a read.
  std::uint64_t preloaded_bytes = 0;  // Of the first slots, which are read singly unless they stay.
  // Of the first so many slots.
  std::function<std::uint64_t(std::uint32_t slots)> slot_bytes;
  // How many of the slots a resident set of a size holds. Unset in an even() workload.
  std::function<std::uint32_t(std::uint64_t file_bytes)> resident_within{};

  std::uint64_t read_ahead_bytes = 0;       // That keeps the storage busy, if that is known.
  std::uint32_t cpus;                       // That are this rank's own.
  std::uint32_t neighbours = 1;             // The ranks that share the tier, this one among them.
  std::uint64_t neighbours_open_bytes = 0;  // The most of any neighbour, if that is known.
  std::optional<ShimBudget> shim{};
};

inline Workload Workload::even(const Options& options, const Overheads& overheads,
                               const BlockStats& blocks, std::uint64_t open_bytes,
                               std::uint64_t sub_datasets) {
  const double reads = options.order == Order::stored ? options.repeat : 1;
  const std::uint64_t draws = blocks.records * options.repeat;
  return {.options = options,
          .overheads = overheads,
          .blocks = blocks,
          .payload_bytes = blocks.total_bytes,
          .file_bytes = blocks.source_bytes,
          .sub_dataset_bytes = 0,
          .sub_datasets = sub_datasets,
          .batches =
              options.drop_last ? draws / options.batch_size : divide_up(draws, options.batch_size),
          .reads_per_block = [reads](std::uint32_t /*staying*/) { return reads; },
          .open_bytes = open_bytes,
          .slot_bytes = [total = blocks.total_bytes, count = blocks.blocks](
                            std::uint32_t slots) { return scale(total, slots, count); },
          .cpus = ~std::uint32_t{0}};
}

}  // namespace forebay
