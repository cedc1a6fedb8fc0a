#pragma once

#include <cstdint>
#include <span>

namespace forebay {

// The last of `starts` that is at most `value`. Branch-free: the answers are random by design.
inline std::size_t interval_of(std::span<const std::uint64_t> starts, std::uint64_t value) {
  std::size_t first = 0;
  for (std::size_t size = starts.size(); size > 1; size -= size / 2) {
    first += starts[first + size / 2] <= value ? size / 2 : 0;
  }
  return first;
}

}  // namespace forebay
