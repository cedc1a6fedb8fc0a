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
// depends on the dataset alone, so that two parts never overlap. For that, is_sorted() must go by
// the label that the dataset has with no options. Throws OptionError.
std::vector<IdRun> subset_of(const Dataset& dataset, std::string_view subset,
                             const std::function<bool()>& is_sorted, Notes& notes);

}  // namespace forebay
