#pragma once

#include "runtime/plan/block_stats.hpp"

// How much the rolling order must mix, and what follows from that for lanes. None of it depends on
// a budget. docs/benchmarks.md has the measurements behind the constants.
namespace forebay {

inline constexpr std::uint64_t kLargestBlockBytes = 16 * kMiB;
inline constexpr std::uint64_t kSmallestBlockBytes = 64 * kKiB;
// Blocks of a run are read together, so they may be smaller.
inline constexpr std::uint64_t kSmallestRunBlockBytes = 16 * kKiB;
// Even data that looks shuffled mixes this many blocks: it may be sorted by what no label shows.
inline constexpr std::uint64_t kFewestBlocksToMix = 12;

// Open runs, of all lanes together.
struct Mixing {
  // For runs of this size. `blocks` may be of any.
  Mixing(const OrderedData& data, const BlockStats& blocks, std::uint64_t run_bytes);

  std::uint64_t least;
  std::uint64_t plenty;  // More would gain nothing.
};

// For several lanes.
Stripes stripes_for(const OrderedData& data, const BlockStats& blocks, std::uint64_t lanes);
// Likewise, but how many records a stripe has depends only on the counts. A row is whole pages.
Stripes stripes_by_count(const Index& rows, std::uint64_t lanes);

// In each lane of a job with several ranks.
std::uint64_t open_runs_for_ranks(const OrderedData& data, const BlockStats& blocks,
                                  std::uint64_t run_bytes, std::uint64_t lanes,
                                  std::uint64_t ranks);

}  // namespace forebay
