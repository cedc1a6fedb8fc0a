#pragma once

#include <functional>

#include "formats/index/block_layout.hpp"

namespace forebay {

// What a sample suggests of the records of one block.
struct SizeGuess {
  double bytes;   // Of all of them.
  double spread;  // The standard deviation of one, as a share of its size.
};

// Gives each block room that it seldom outgrows, since one that does is not cached. The slack is
// ample if the blocks then still fit in `cache_bytes`.
void expect_sampled_sizes(BlockLayout& layout, std::uint64_t cache_bytes,
                          const std::function<SizeGuess(BlockId)>& guess_of);

}  // namespace forebay
