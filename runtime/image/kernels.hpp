#pragma once

#include <span>

#include "device/normalization.hpp"
#include "runtime/image/filter.hpp"

namespace forebay {

// ITU-R 601, in 16 bits, as Pillow has it.
constexpr std::uint8_t grey_of(std::uint32_t pixel) {
  return static_cast<std::uint8_t>(((pixel & 255U) * 19595 + (pixel >> 8U & 255U) * 38470 +
                                    (pixel >> 16U & 255U) * 7471 + 32768) >>
                                   16U);
}

// Where one row of pixels is delivered, and in what form.
struct RowTarget {
  [[nodiscard]] std::size_t pixel_step() const {
    return (to_float != nullptr ? sizeof(float) : 1) * (plane > 0 ? 1 : 3);
  }

  std::byte* data;
  std::size_t plane;  // Elements from one channel to the next; 0 if they are interleaved.
  Channels channels;
  const Normalization* to_float;  // Null for bytes.
};

// The inner loops of resampling, on a Picture's pixels. Every set gives the same bytes. The blends
// may read and write Picture::kSlackBytes past their ends.
struct Kernels {
  // `rows` has an even number, with a weight for each.
  void (*blend_rows)(std::span<const std::uint8_t* const> rows, const std::int16_t* weights,
                     std::size_t size_bytes, std::uint8_t* blended);
  // `row` starts at the filter's first pixel, and has room for all its taps.
  void (*blend_columns)(const std::uint8_t* row, const Filter& filter, std::uint32_t* blended);
  void (*deliver)(std::span<const std::uint32_t> pixels, const RowTarget& target);
};

// All three steps, for row `y` of what a deep picture becomes. `target` is of floats.
void deliver_deep_row(const Picture& picture, const Filter& across, const Filter& down,
                      std::uint32_t y, const RowTarget& target);

const Kernels& portable_kernels();
// For this processor.
const Kernels& fastest_kernels();

}  // namespace forebay
