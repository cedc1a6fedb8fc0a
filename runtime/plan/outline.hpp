#pragma once

#include "runtime/plan/cut.hpp"
#include "runtime/plan/plan.hpp"

namespace forebay {

// A planned job in figures: all that a forecast or a report needs. They are of one rank's share.
struct Outline {
  Options options;
  std::uint64_t payload_bytes;
  Cut cut;
  std::uint64_t visits;  // In an epoch.
  std::uint64_t buffer_bytes;
  Plan plan;
};

// A dataset that exists nowhere: records of one size.
struct DescribedData {
  std::uint64_t records;
  std::uint64_t record_bytes;
  std::uint64_t framing_bytes = 0;   // That its format adds to each.
  std::uint64_t sorted_classes = 0;  // As in a Survey.
};

// The plan of a host with CPUs to spare, and with all the room that the budgets state. It takes no
// time or memory to speak of, whatever the sizes. Throws Error if the budgets cannot work.
Outline outline_described(const DescribedData& data, const Options& stated, Notes& notes);

}  // namespace forebay
