#pragma once

#include "formats/computed/workers.hpp"
#include "formats/format.hpp"

namespace forebay::computed {

// A dataset whose records the user's code makes, as a Python Dataset's.
struct Description {
  std::string name;
  std::uint64_t records;  // At least one.
  // The same only for the ranks of one run, which then share a cache; empty if nothing is.
  std::string run;
};

// Its fields are "bulk" and "rest", as in a Head, and "label" if its samples have one. It computes
// a few dozen records now. Throws Error.
std::unique_ptr<Format> open(const Description& description, std::shared_ptr<Workers> workers,
                             const Options& options, Notes& notes);

}  // namespace forebay::computed
