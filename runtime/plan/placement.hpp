#pragma once

#include <cstdint>

#include "cache/directory.hpp"
#include "forebay/options.hpp"
#include "runtime/plan/workload.hpp"

namespace forebay {

// What goes where. It decides speed alone: under any placement, a block that finds no place has its
// records read singly, and the batches are the same.
struct Placement {
  std::uint32_t resident_blocks = 0;  // The first slots, which stay in the tier.
  std::uint32_t dram_blocks = 0;      // The next, which stay in spare DRAM.
  std::uint64_t resident_bytes = 0;
  std::uint64_t resident_file_bytes = 0;  // At most; it may have blocks for other ranks too.
  std::uint64_t dram_resident_bytes = 0;
  std::uint64_t dram_slack_bytes = 0;  // In case those blocks are larger than their sample.
  std::uint64_t streamed_bytes = 0;    // Of all other blocks.

  std::uint64_t window_bytes = 0;
  bool window_in_tier = false;
  std::uint64_t window_needed_bytes = 0;  // For every streamed block to be read whole.
  // Of a run of the rolling order. More save seeks, and take more of the window.
  std::uint32_t blocks_per_read = 1;
  std::uint64_t open_bytes = 0;  // As in the Workload, with reads of that length.

  std::uint32_t threads = 1;  // That gather.
  std::uint32_t image_threads = 0;
  std::uint64_t ring_depth = 1;         // Batches staged ahead of the trainer.
  std::uint64_t batches_per_claim = 1;  // Small batches change hands several at a time.

  [[nodiscard]] bool uses_tier() const { return resident_blocks > 0 || window_in_tier; }
  [[nodiscard]] bool streams() const { return window_bytes >= window_needed_bytes; }
};

struct Plan {
  Workload workload;
  Placement placement;
};

// Step 3 of a job: the best use of `dram`, and of `room` in the cache. A pure function.
Placement place(const Workload& workload, CacheRoom room);

// What the user can do about a placement that does not stream.
const char* how_to_stream(Order order);

// Throws Error, naming the least budget that would do, unless the stated ones can hold two batches
// and the largest sub-dataset. Of `cache-size`, `tier_bytes` are for blocks and `index_bytes` are
// taken.
void require_workable_budgets(const Workload& workload, std::uint64_t tier_bytes,
                              std::uint64_t index_bytes);

}  // namespace forebay
