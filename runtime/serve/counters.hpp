#pragma once

#include <atomic>
#include <cstdint>

namespace forebay {

// What was done for a program, in bytes unless it says otherwise. Its processes may share one.
struct ShimCounters {
  using Count = std::atomic<std::uint64_t>;

  // What the program asked for, by where it came from.
  Count from_tier;
  Count from_dram;
  Count from_source;

  Count disk;  // Read by us, in blocks.
  Count disk_for_index;
  Count cache_written;

  Count reordered_records;
};

}  // namespace forebay
