#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace forebay {

// Returns the end of the copy. GCC 12's std::ranges::copy makes a slow loop of constant bytes.
inline std::byte* copy_bytes(std::span<const std::byte> from, std::byte* to) {
  return std::copy_n(from.data(), from.size(), to);
}

// Copies with non-temporal stores where the CPU has them. Use it when the destination would be
// evicted before it is read: an ordinary store first loads the cache line, which adds 50% to the
// memory traffic. The ranges must not overlap, and need no alignment.
void stream_copy(std::span<const std::byte> from, std::byte* to);

}  // namespace forebay
