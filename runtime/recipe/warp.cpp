#include "runtime/recipe/warp.hpp"

#include <cmath>
#include <numbers>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace forebay {
namespace {

// Every filter is four pixels by four, so the picture gets a border of its own edges.
constexpr std::uint32_t kBorder = 2;
// Places are in fixed point, and are then rounded to this many between two pixels.
constexpr unsigned kPlaceBits = 32;
constexpr unsigned kPhaseBits = 8;
constexpr unsigned kWarpWeightBits = 10;

using Taps = std::array<std::int16_t, 4>;
using Phases = std::array<Taps, 1U << kPhaseBits>;

Phases phases_of(Interpolation interpolation) {
  Phases phases{};
  for (std::size_t phase = 0; phase < phases.size(); ++phase) {
    const double x = static_cast<double>(phase) / static_cast<double>(phases.size());
    const auto weight = [](double exact) {
      return static_cast<std::int16_t>(std::lround(exact * (1U << kWarpWeightBits)));
    };
    Taps& taps = phases.at(phase);
    // Pillow warps with a sharper spline than it resizes with.
    taps = interpolation == Interpolation::bicubic
               ? Taps{weight(-x * (1 - x) * (1 - x)), 0, weight(x + x * x * (1 - x)),
                      weight(-x * x * (1 - x))}
               : Taps{0, 0, weight(x), 0};
    taps[1] = static_cast<std::int16_t>(weight(1) - taps[0] - taps[2] - taps[3]);
  }
  return phases;
}

// These blend the sixteen pixels from `corner` on, and round down as Pillow does.
std::uint32_t blend_square(const std::uint8_t* corner, std::size_t row_bytes, const Taps& across,
                           const Taps& down) {
  std::uint32_t pixel = 0;
  for (std::size_t channel = 0; channel < 3; ++channel) {
    int sum = 0;
    for (std::size_t y = 0; y < 4; ++y) {
      for (std::size_t x = 0; x < 4; ++x)
        sum += corner[y * row_bytes + x * Picture::kPixelBytes + channel] * down[y] * across[x];
    }
    pixel |= static_cast<std::uint32_t>(std::clamp(sum >> 2 * kWarpWeightBits, 0, 255))
             << 8 * channel;
  }
  return pixel;
}

#ifdef __x86_64__
[[gnu::target("avx2")]] std::uint32_t blend_square_avx2(const std::uint8_t* corner,
                                                        std::size_t row_bytes, const Taps& across,
                                                        const Taps& down) {
  // In each row, a channel of two neighbours side by side, for one multiply-add.
  const __m128i side_by_side = _mm_setr_epi8(0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15);
  const __m256i pairs = _mm256_set_m128i(_mm_set1_epi32(load<int>(&across[2])),
                                         _mm_set1_epi32(load<int>(across.data())));
  __m256i sums = _mm256_setzero_si256();
  for (std::size_t y = 0; y < 4; ++y) {
    const __m128i row = _mm_loadu_si128(reinterpret_cast<const __m128i*>(corner + y * row_bytes));
    const __m256i halves =
        _mm256_madd_epi16(_mm256_cvtepu8_epi16(_mm_shuffle_epi8(row, side_by_side)), pairs);
    sums = _mm256_add_epi32(sums, _mm256_mullo_epi32(halves, _mm256_set1_epi32(down[y])));
  }
  const __m128i levels =
      _mm_srai_epi32(_mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1)),
                     2 * kWarpWeightBits);
  const __m128i words = _mm_packs_epi32(levels, levels);
  return static_cast<std::uint32_t>(_mm_cvtsi128_si32(_mm_packus_epi16(words, words)));
}
#endif

void copy_with_border(const Picture& from, Picture& to) {
  const auto [width, height] = from.size();
  to.cover({0, 0, width + 2 * kBorder + 1, height + 2 * kBorder + 1});
  for (std::uint32_t y = 0; y < to.size().height; ++y) {
    const std::span<std::uint32_t> own =
        from.row(std::clamp(y, kBorder, kBorder + height - 1) - kBorder);
    const std::span<std::uint32_t> row = to.row(y);
    std::ranges::fill(row.first(kBorder), own.front());
    std::ranges::copy(own, &row[kBorder]);
    std::ranges::fill(row.subspan(kBorder + width), own.back());
  }
}

// `pixel_at` takes a place within the old picture.
template <class Pixel>
[[gnu::always_inline]] inline void trace(const Picture& to, const Affine& affine,
                                         std::uint32_t fill, Pixel pixel_at) {
  const auto fixed = [](double place) {
    return static_cast<std::uint64_t>(std::llround(std::ldexp(place, kPlaceBits)));
  };
  const std::uint64_t width = to.size().width;
  const std::uint64_t height = to.size().height;
  const std::uint64_t x_step = fixed(affine.x_by_x);
  const std::uint64_t y_step = fixed(affine.y_by_x);
  for (std::uint32_t row = 0; row < height; ++row) {
    // A place before the picture wraps around to one far past it.
    std::uint64_t x = fixed(affine.x_by_x / 2 + affine.x_by_y * (row + 0.5) + affine.x_shift);
    std::uint64_t y = fixed(affine.y_by_x / 2 + affine.y_by_y * (row + 0.5) + affine.y_shift);
    for (std::uint32_t& pixel : to.row(row)) {
      pixel = x >> kPlaceBits < width && y >> kPlaceBits < height ? pixel_at(x, y) : fill;
      x += x_step;
      y += y_step;
    }
  }
}

template <auto kBlend>
[[gnu::always_inline]] inline void trace_blended(Canvas& canvas, const Affine& affine,
                                                 const Phases& phases, std::uint32_t fill) {
  // From a place to the first tap: half a pixel to the centres, less one tap, plus the border.
  constexpr std::uint64_t kToTap =
      (std::uint64_t{1} << (kPlaceBits - 1)) + (std::uint64_t{1} << (kPlaceBits - kPhaseBits - 1));
  const std::uint8_t* const first = canvas.spare.at(0, 0);
  const std::size_t row_bytes = canvas.spare.row_bytes();
  trace(canvas.picture, affine, fill, [=, &phases](std::uint64_t x, std::uint64_t y) {
    x = (x + kToTap) >> (kPlaceBits - kPhaseBits);
    y = (y + kToTap) >> (kPlaceBits - kPhaseBits);
    return kBlend(first + (y >> kPhaseBits) * row_bytes + (x >> kPhaseBits) * Picture::kPixelBytes,
                  row_bytes, phases[x % phases.size()], phases[y % phases.size()]);
  });
}

}  // namespace

Affine Affine::rotation(double degrees, Dimensions size) {
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  const double x = size.width / 2.0;
  const double y = size.height / 2.0;
  return {cosine, -sine, x - cosine * x + sine * y, sine, cosine, y - sine * x - cosine * y};
}

void warp(Canvas& canvas, const Affine& affine, Interpolation interpolation, std::uint32_t fill) {
  static const std::array kPhases{phases_of(Interpolation::bilinear),
                                  phases_of(Interpolation::bicubic)};
  copy_with_border(canvas.picture, canvas.spare);
  if (interpolation == Interpolation::nearest) {
    return trace(canvas.picture, affine, fill, [&](std::uint64_t x, std::uint64_t y) {
      return canvas.spare.row(static_cast<std::uint32_t>(y >> kPlaceBits) +
                              kBorder)[(x >> kPlaceBits) + kBorder];
    });
  }
  const Phases& phases = kPhases.at(interpolation == Interpolation::bicubic ? 1 : 0);
#ifdef __x86_64__
  if (canvas.kernels != &portable_kernels())
    return compiled_for_avx2(
        [&] { trace_blended<blend_square_avx2>(canvas, affine, phases, fill); });
#endif
  trace_blended<blend_square>(canvas, affine, phases, fill);
}

}  // namespace forebay
