#include "base/copy.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <cstdint>

namespace forebay {

// glibc's memcpy uses non-temporal stores only for single copies of many megabytes.
void stream_copy(std::span<const std::byte> from, std::byte* to) {
#ifdef __SSE2__
  constexpr std::size_t kLineBytes = 64;
  constexpr std::size_t kLeastWorthAFence = 4096;
  if (from.size() >= kLeastWorthAFence) {
    const std::size_t head = -reinterpret_cast<std::uintptr_t>(to) % kLineBytes;
    to = copy_bytes(from.first(head), to);
    from = from.subspan(head);
    for (; from.size() >= kLineBytes; from = from.subspan(kLineBytes), to += kLineBytes) {
      const auto* const line = reinterpret_cast<const __m128i*>(from.data());
      for (std::size_t i = 0; i < kLineBytes / sizeof *line; ++i)
        _mm_stream_si128(reinterpret_cast<__m128i*>(to) + i, _mm_loadu_si128(line + i));
    }
    _mm_sfence();  // Handing the bytes to another thread does not order these stores.
  }
#endif
  copy_bytes(from, to);
}

}  // namespace forebay
