#pragma once

#include "runtime/dataset/dataset.hpp"

namespace forebay {

// Records whose ids follow each other.
struct IdRun {
  std::uint64_t first;
  std::uint64_t count;
};

// The records that the option `subset` takes, in ascending order; all, if it is empty. A part is
// made of short stretches from all over the dataset, so that it is fair and cheap to read. It
// depends on the dataset alone, so that two parts never overlap. Throws OptionError.
std::vector<IdRun> subset_of(const Dataset& dataset, std::string_view subset);

}  // namespace forebay
