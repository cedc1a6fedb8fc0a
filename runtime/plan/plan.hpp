#pragma once

#include <cstdint>

#include "cache/directory.hpp"
#include "forebay/options.hpp"
#include "runtime/plan/overheads.hpp"

namespace forebay {

// What goes where. It decides speed alone: under any plan, a block that finds no place has its
// records read singly, and the batches are the same.
struct Plan {
  std::uint32_t resident_blocks = 0;  // The best-ranked blocks, in the tier.
  std::uint32_t dram_blocks = 0;      // The next, which stay in spare DRAM.
  std::uint64_t resident_bytes = 0;
  std::uint64_t resident_file_bytes = 0;  // At most; it may have blocks for other ranks too.
  std::uint64_t dram_resident_bytes = 0;
  std::uint64_t streamed_bytes = 0;  // Of all the others.

  std::uint64_t window_bytes = 0;
  bool window_in_tier = false;
  std::uint64_t window_needed_bytes = 0;  // For every streamed block to be read whole.

  std::uint32_t threads = 1;  // That gather.
  std::uint32_t image_threads = 0;
  std::uint64_t ring_depth = 1;         // Batches staged ahead of the trainer.
  std::uint64_t batches_per_claim = 1;  // Small batches change hands several at a time.

  [[nodiscard]] bool uses_tier() const { return resident_blocks > 0 || window_in_tier; }
  [[nodiscard]] bool streams() const { return window_bytes >= window_needed_bytes; }
};

// A dataset that is served to another program's own calls. No batches are staged, the process may
// open more datasets, and its forked workers share only what is in the tier.
struct Hosting {
  std::uint64_t dram_bytes;  // What the process's other datasets have left.
  bool is_first = true;      // Otherwise those may hold the cache too.
  std::uint64_t private_tier_bytes =
      0;  // What they hold of a tier that is not in the cache's files.
};

struct PlanInputs {
  const Options& options;
  const Geometry& geometry;
  std::function<std::uint64_t(std::uint32_t blocks)>
      ranked_bytes;          // Of so many of the best-ranked.
  std::uint64_t open_bytes;  // As Ordering::most_open_bytes().
  const Overheads& overheads;
  std::uint32_t cpus;  // That are this rank's own.
  std::optional<Hosting> hosting{};
  std::uint64_t standing_bytes =
      0;  // Of the best-ranked blocks, that are read singly unless they stay.
  std::uint32_t neighbours = 1;             // The ranks that share the tier, this one among them.
  std::uint64_t neighbours_open_bytes = 0;  // Of any of those, where it may exceed `open_bytes`.
  // How many of the best-ranked are in a resident set of a size, if that has other blocks as well.
  std::function<std::uint32_t(std::uint64_t file_bytes)> resident_within{};
};

// The best use of `dram`, and of `room` in the cache. A pure function.
Plan make_plan(const PlanInputs& inputs, CacheRoom room);

// What the user can do about a plan that does not stream.
const char* how_to_stream(Order order);

// Throws Error, naming the least budget that would do, unless the stated ones can hold two batches
// and the largest sub-dataset. Of `cache-size`, `tier_bytes` are for blocks and `index_bytes` are
// taken.
void require_workable_budgets(const PlanInputs& inputs, std::uint64_t tier_bytes,
                              std::uint64_t index_bytes);

}  // namespace forebay
