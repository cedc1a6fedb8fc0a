#include "runtime/image/kernels.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace forebay {
namespace {

constexpr int kHalfWeight = 1U << (Filter::kWeightBits - 1);

// Negative weights may take a sum past either end.
std::uint8_t level_of_sum(int sum) {
  return static_cast<std::uint8_t>(std::clamp((sum + kHalfWeight) >> Filter::kWeightBits, 0, 255));
}

void blend_rows(std::span<const std::uint8_t* const> rows, const std::int16_t* weights,
                std::size_t size_bytes, std::uint8_t* blended) {
  // In pieces of a fixed size, which compilers vectorise.
  constexpr std::size_t kPiece = 32;
  for (std::size_t x = 0; x < size_bytes; x += kPiece) {
    std::array<int, kPiece> sums{};
    for (std::size_t tap = 0; tap < rows.size(); ++tap) {
      for (std::size_t i = 0; i < kPiece; ++i) sums[i] += rows[tap][x + i] * weights[tap];
    }
    for (std::size_t i = 0; i < kPiece; ++i) blended[x + i] = level_of_sum(sums[i]);
  }
}

void blend_columns(const std::uint8_t* row, const Filter& filter, std::uint32_t* blended) {
  for (std::size_t x = 0; x < filter.delivered; ++x) {
    const std::uint8_t* pixel = row + filter.starts[x] * Picture::kPixelBytes;
    std::array<int, Picture::kPixelBytes> sums{};
    for (std::size_t tap = 0; tap < filter.taps; ++tap, pixel += Picture::kPixelBytes) {
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += pixel[i] * filter.weights_of(x)[tap];
    }
    blended[x] = 0;
    for (std::size_t i = 0; i < sums.size(); ++i)
      blended[x] |= std::uint32_t{level_of_sum(sums[i])} << 8 * i;
  }
}

// The next three are inlined into each set's deliver(), to be compiled for its processor.
template <class Element, class Level>
[[gnu::always_inline]] inline void deliver_channel(std::span<const std::uint32_t> pixels,
                                                   const RowTarget& target, unsigned channel,
                                                   Level level_of) {
  const Normalization to_float = target.to_float != nullptr ? *target.to_float : Normalization{};
  const auto element_of = [&](std::uint32_t pixel) {
    if constexpr (std::is_same_v<Element, float>) {
      return to_float.of(level_of(pixel), channel);
    } else {
      return level_of(pixel);
    }
  };
  auto* __restrict const row = reinterpret_cast<Element*>(target.data);
  const std::size_t plane = target.plane;
  if (plane > 0) {
    for (std::size_t x = 0; x < pixels.size(); ++x)
      row[channel * plane + x] = element_of(pixels[x]);
  } else {
    for (std::size_t x = 0; x < pixels.size(); ++x) row[3 * x + channel] = element_of(pixels[x]);
  }
}

template <class Element>
[[gnu::always_inline]] inline void deliver_as(std::span<const std::uint32_t> pixels,
                                              const RowTarget& target) {
  if (target.channels == Channels::gray) {
    return deliver_channel<Element>(pixels, target, 0,
                                    [](std::uint32_t pixel) { return grey_of(pixel); });
  }
  for (unsigned channel = 0; channel < 3; ++channel) {
    const unsigned shift = 8 * (target.channels == Channels::bgr ? 2 - channel : channel);
    deliver_channel<Element>(pixels, target, channel, [shift](std::uint32_t pixel) {
      return static_cast<std::uint8_t>(pixel >> shift);
    });
  }
}

[[gnu::always_inline]] inline void deliver_row(std::span<const std::uint32_t> pixels,
                                               const RowTarget& target) {
  target.to_float != nullptr ? deliver_as<float>(pixels, target)
                             : deliver_as<std::uint8_t>(pixels, target);
}

#ifdef __x86_64__

// Both blends put the bytes of two taps side by side, for one multiply-add with a pair of weights.

[[gnu::target("avx2")]] __m256i weigh(__m256i sums, __m256i pairs, __m256i weights) {
  return _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, weights));
}

[[gnu::target("avx2")]] __m256i narrow(__m256i low_sums, __m256i high_sums) {
  return _mm256_packs_epi32(_mm256_srai_epi32(low_sums, Filter::kWeightBits),
                            _mm256_srai_epi32(high_sums, Filter::kWeightBits));
}

[[gnu::target("avx2")]] void blend_rows_avx2(std::span<const std::uint8_t* const> rows,
                                             const std::int16_t* weights, std::size_t size_bytes,
                                             std::uint8_t* blended) {
  const __m256i zero = _mm256_setzero_si256();
  for (std::size_t x = 0; x < size_bytes; x += sizeof(__m256i)) {
    __m256i first = _mm256_set1_epi32(kHalfWeight);
    __m256i second = first;
    __m256i third = first;
    __m256i fourth = first;
    for (std::size_t tap = 0; tap < rows.size(); tap += 2) {
      const __m256i pair = _mm256_set1_epi32(load<int>(weights + tap));
      const __m256i upper = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(rows[tap] + x));
      const __m256i lower = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(rows[tap + 1] + x));
      const __m256i low = _mm256_unpacklo_epi8(upper, lower);
      const __m256i high = _mm256_unpackhi_epi8(upper, lower);
      first = weigh(first, _mm256_unpacklo_epi8(low, zero), pair);
      second = weigh(second, _mm256_unpackhi_epi8(low, zero), pair);
      third = weigh(third, _mm256_unpacklo_epi8(high, zero), pair);
      fourth = weigh(fourth, _mm256_unpackhi_epi8(high, zero), pair);
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(blended + x),
                        _mm256_packus_epi16(narrow(first, second), narrow(third, fourth)));
  }
}

[[gnu::target("avx2")]] void blend_columns_avx2(const std::uint8_t* row, const Filter& filter,
                                                std::uint32_t* blended) {
  const __m128i side_by_side = _mm_setr_epi8(0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15);
  const std::size_t taps = filter.taps;
  const std::size_t count = filter.delivered;
  const std::uint32_t* const starts = filter.starts.data();
  const std::int16_t* weights = filter.weights.data();
  // Two pixels at once, one in each half.
  for (std::size_t x = 0; x < count; x += 2, weights += 2 * taps) {
    const std::uint8_t* const left = row + starts[x] * Picture::kPixelBytes;
    const std::uint8_t* const right = row + starts[x + 1] * Picture::kPixelBytes;
    __m256i sums = _mm256_set1_epi32(kHalfWeight);
    for (std::size_t tap = 0; tap < taps; tap += 2) {
      const __m128i bytes = _mm_set_epi64x(load<std::int64_t>(right + tap * Picture::kPixelBytes),
                                           load<std::int64_t>(left + tap * Picture::kPixelBytes));
      const __m256i pairs =
          _mm256_blend_epi32(_mm256_set1_epi32(load<int>(weights + tap)),
                             _mm256_set1_epi32(load<int>(weights + taps + tap)), 0xF0);
      sums = weigh(sums, _mm256_cvtepu8_epi16(_mm_shuffle_epi8(bytes, side_by_side)), pairs);
    }
    const __m256i words = narrow(sums, sums);
    const __m256i pixels = _mm256_packus_epi16(words, words);
    _mm_storel_epi64(
        reinterpret_cast<__m128i*>(blended + x),
        _mm_unpacklo_epi32(_mm256_castsi256_si128(pixels), _mm256_extracti128_si256(pixels, 1)));
  }
}

[[gnu::target("avx2")]] void deliver_avx2(std::span<const std::uint32_t> pixels,
                                          const RowTarget& target) {
  RowTarget rest = target;
  if (target.plane == 0 && target.to_float == nullptr && target.channels == Channels::rgb) {
    const __m128i packed = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
    // Four pixels at a time. Each store runs into the place of the next two.
    for (; pixels.size() >= 6; pixels = pixels.subspan(4), rest.data += 12) {
      _mm_storeu_si128(
          reinterpret_cast<__m128i*>(rest.data),
          _mm_shuffle_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(pixels.data())),
                           packed));
    }
  }
  deliver_row(pixels, rest);
}

#endif

}  // namespace

const Kernels& portable_kernels() {
  static constexpr Kernels kPortable{blend_rows, blend_columns, deliver_row};
  return kPortable;
}

const Kernels& fastest_kernels() {
#ifdef __x86_64__
  static constexpr Kernels kAvx2{blend_rows_avx2, blend_columns_avx2, deliver_avx2};
  if (__builtin_cpu_supports("avx2")) return kAvx2;
#endif
  return portable_kernels();
}

}  // namespace forebay
