#include "runtime/plan/mixing.hpp"

namespace forebay {
namespace {

constexpr std::uint64_t kFewestRunsIfUnknown = 64;
constexpr std::uint64_t kFewestRunsIfSorted = 48;
// Batch norm sees only a rank's own batches.
constexpr std::uint64_t kRunsForARank = 128;
constexpr std::uint64_t kShuffledBlocksForARank = 8;

// While none of a class's runs is open, the model forgets it. The longer the runs, the longer such
// gaps last, and the rarer they must be.
std::uint64_t runs_for_classes(std::uint64_t classes, const BlockStats& blocks,
                               std::uint64_t run_bytes) {
  const double runs_of_class =
      static_cast<double>(blocks.source_bytes) / static_cast<double>(classes * run_bytes);
  const double open_of_class = std::clamp(20 / runs_of_class, 0.75, 2.0);
  return std::max(kFewestRunsIfSorted,
                  static_cast<std::uint64_t>(open_of_class * static_cast<double>(classes)));
}

// What all ranks mix, where no budget may raise it.
std::uint64_t runs_for_all(const OrderedData& data, const BlockStats& blocks,
                           std::uint64_t run_bytes) {
  const Mixing mixing(data, blocks, run_bytes);
  return data.sorted_classes > 0 ? mixing.least : (data.looks_shuffled ? 2 : 4) * mixing.least;
}

std::uint64_t runs_for_one(const OrderedData& data, std::uint64_t all, std::uint64_t ranks) {
  const std::uint64_t least =
      data.sorted_classes > 0
          ? kRunsForARank
          : (data.looks_shuffled ? kShuffledBlocksForARank : kFewestRunsIfUnknown);
  return std::max(divide_up(all, ranks), std::min(all, least));
}

}  // namespace

Mixing::Mixing(const OrderedData& data, const BlockStats& blocks, std::uint64_t run_bytes) {
  if (data.sorted_classes > 0) {
    least = runs_for_classes(std::min(data.sorted_classes, kMostSortedClasses), blocks, run_bytes);
    plenty = 2 * least;
  } else {
    least = data.looks_shuffled ? kFewestBlocksToMix : kFewestRunsIfUnknown;
    plenty = data.looks_shuffled ? 32 : 2 * kMostSortedClasses;
  }
}

Stripes stripes_for(const OrderedData& data, const BlockStats& blocks, std::uint64_t lanes) {
  const std::uint64_t lane_bytes = blocks.source_bytes / lanes;
  if (data.looks_shuffled) {
    return {std::clamp(std::bit_floor(lane_bytes / (4 * kShuffledBlocksForARank)),
                       kSmallestBlockBytes, kLargestBlockBytes)};
  }
  // Should each lane have a rank of its own, it has twice the stripes that it needs open.
  constexpr std::uint64_t kLargestStripeBytes = 12 * kMiB;
  const std::uint64_t open =
      runs_for_one(data, runs_for_all(data, blocks, kLargestStripeBytes), lanes);
  const std::uint64_t bytes = std::min(lane_bytes / (2 * open), kLargestStripeBytes);
  const std::uint64_t block_bytes =
      std::clamp(std::bit_ceil(std::max(bytes / 16, 2 * blocks.source_bytes / blocks.pieces)),
                 kSmallestRunBlockBytes, kLargestBlockBytes);
  return {block_bytes, static_cast<std::uint32_t>(std::max<std::uint64_t>(1, bytes / block_bytes))};
}

Stripes stripes_by_count(const Index& rows, std::uint64_t lanes) {
  const std::uint64_t records = std::clamp<std::uint64_t>(
      std::bit_floor(rows.records() / (lanes * 2 * kRunsForARank)), 1, 1024);
  const std::uint64_t bytes = records * rows.row_bytes();
  const std::uint64_t blocks = std::clamp<std::uint64_t>(
      bytes / kLargestBlockBytes, 1, std::min<std::uint64_t>(records, kMostRunBlocks));
  return {bytes / blocks, static_cast<std::uint32_t>(blocks)};
}

std::uint64_t open_runs_for_ranks(const OrderedData& data, const BlockStats& blocks,
                                  std::uint64_t run_bytes, std::uint64_t lanes,
                                  std::uint64_t ranks) {
  return divide_up(runs_for_one(data, runs_for_all(data, blocks, run_bytes), ranks), lanes / ranks);
}

}  // namespace forebay
