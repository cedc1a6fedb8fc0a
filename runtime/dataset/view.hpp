#pragma once

#include "runtime/dataset/subset.hpp"

namespace forebay {

// The records in `runs` of each of `members`, one member after the other, as
// one format. Each member keeps its own index, and its own way of decoding. Throws Error unless
// they have the same fields and classes.
std::unique_ptr<Format> make_view(std::vector<std::unique_ptr<const Dataset>> members,
                                  std::vector<std::vector<IdRun>> runs, const Options& options);

}  // namespace forebay
