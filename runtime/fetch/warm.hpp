#pragma once

#include "runtime/fetch/fetcher.hpp"

namespace forebay {

struct Warmed {
  std::uint64_t resident_bytes = 0;  // That the set has slots for.
  std::uint64_t disk_bytes = 0;
  std::uint64_t left_bytes = 0;  // To another job that is filling them, or for want of space.
};

// Fills the resident set, in file order, and waits until that is durable. Throws
// DataError.
Warmed warm(const Fetcher::Setup& setup);

}  // namespace forebay
