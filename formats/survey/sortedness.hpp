#pragma once

#include <cstdint>
#include <span>

namespace forebay {

// How a dataset's labels lie, as a sample shows. If it has one label only, it shows nothing.
struct Sortedness {
  // `labels` are those of pairs of neighbours, from places that are spread over the file, in order.
  Sortedness(std::span<const std::int64_t> labels, std::uint64_t records);

  std::uint64_t classes = 0;  // About how many lie one after the other; in doubt, too many.
  bool is_shuffled = false;
};

}  // namespace forebay
