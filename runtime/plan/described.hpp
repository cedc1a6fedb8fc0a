#pragma once

#include "base/notes.hpp"
#include "runtime/plan/placement.hpp"

namespace forebay {

// A dataset that exists nowhere: records of one size.
struct DescribedData {
  std::uint64_t records;
  std::uint64_t record_bytes;
  std::uint64_t framing_bytes = 0;   // That its format adds to each.
  std::uint64_t sorted_classes = 0;  // As in a Survey.
  bool looks_shuffled = true;        // Likewise.
  std::uint64_t files = 1;
};

// The plan of one rank with all of the data, CPUs to spare, and all the room that the budgets
// state. It takes no time or memory to speak of, whatever the sizes. Throws OptionError if the
// budgets cannot work, or if the order needs the classes.
Plan plan_described(const DescribedData& data, const Options& stated, Notes& notes);

}  // namespace forebay
