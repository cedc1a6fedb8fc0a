#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/units.hpp"

namespace forebay {

constexpr std::uint64_t kCacheLineBytes = 64;
// The hardware takes over within a longer record.
constexpr std::uint64_t kPrefetchBytes = 1024;

// Starts to load a record into the processor's cache. It never causes a page fault.
// Unless it is inlined, GCC finds that it has no effect, and drops the calls.
[[gnu::always_inline]] inline void prefetch(std::span<const std::byte> record) {
  // The second-level cache can wait for more lines at once than the first.
  constexpr int kToLevelTwo = 2;
  for (std::uint64_t at = 0; at < std::min(record.size(), kPrefetchBytes); at += kCacheLineBytes)
    __builtin_prefetch(record.data() + at, 0, kToLevelTwo);
  // A Datum has its label at its end.
  __builtin_prefetch(record.data() + left_after(record.size(), 1), 0, kToLevelTwo);
}

}  // namespace forebay
