#pragma once

#include "runtime/dataset/dataset.hpp"

namespace forebay {

// The records that the option `subset` takes from each of `members`, one member after the other, as
// one format. Each member keeps its own index, and its own way of decoding. Throws Error unless
// they have the same fields and classes.
std::unique_ptr<Format> make_view(std::vector<std::unique_ptr<const Dataset>> members,
                                  const Options& options);

}  // namespace forebay
