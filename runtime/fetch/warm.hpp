#pragma once

#include "runtime/fetch/fetcher.hpp"

namespace forebay {

struct Warmed {
  std::uint64_t resident_bytes = 0;  // Of the blocks that have slots in the resident set.
  std::uint64_t disk_bytes = 0;
  std::uint64_t left_bytes = 0;  // Not filled: another job is filling them, or they do not fit.
};

// Fills the resident set, in file order, and waits until that is durable. Throws
// DataError.
Warmed warm(const Fetcher::Setup& setup);

}  // namespace forebay
