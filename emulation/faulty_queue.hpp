#pragma once

#include <chrono>
#include <optional>

#include "io/queue/read_queue.hpp"

namespace forebay {

// How a disk misbehaves. Chances are for each call.
struct ReadFaults {
  double short_chance = 0;
  double failure_chance = 0;  // Of a transient error.
  double late_chance = 0;
  std::chrono::microseconds longest_delay{};
  std::optional<std::uint64_t> bad_offset{};  // No call that covers it succeeds, in any file.
};

// Finishes calls in any order, with `faults`. Until a call has finished, and past the end of a
// short one, its destination holds junk. The same seed and calls give the same results.
std::unique_ptr<ReadQueue> make_faulty_queue(const ReadFaults& faults, std::uint64_t seed);

}  // namespace forebay
