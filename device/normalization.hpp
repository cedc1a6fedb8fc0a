#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace forebay {

// From a pixel's level to a float. The GPU's kernel calls this too, and with no multiply-add to
// fuse, both give the same bits.
struct Normalization {
  [[nodiscard]] constexpr float of(std::uint8_t level, std::size_t channel) const {
    return (static_cast<float>(level) - offset[channel]) * factor[channel];
  }

  std::uint32_t channels = 1;
  std::array<float, 3> offset{};
  std::array<float, 3> factor{};
};

// That, for images in a GPU's memory.
struct Widening {
  constexpr void apply_to(std::size_t index) const {
    to[index] = normalization.of(from[index], index / run % normalization.channels);
  }

  const std::uint8_t* from;
  float* to;
  std::size_t count;
  std::size_t run;  // Of elements in one channel.
  Normalization normalization;
};

}  // namespace forebay
