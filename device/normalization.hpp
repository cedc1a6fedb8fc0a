#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace forebay {

// Converts an 8-bit pixel value to a float. The CPU and the GPU give the same bits, because the
// formula has no multiply-add to fuse.
struct Normalization {
  [[nodiscard]] constexpr float of(std::uint8_t level, std::size_t channel) const {
    return (static_cast<float>(level) - offset[channel]) * factor[channel];
  }

  std::uint32_t channels = 1;
  std::array<float, 3> offset{};
  std::array<float, 3> factor{};
};

// The arguments of the kernel that applies a Normalization to images in GPU memory.
struct Widening {
  constexpr void apply_to(std::size_t index) const {
    to[index] = normalization.of(from[index], index / run % normalization.channels);
  }

  const std::uint8_t* from;
  float* to;
  std::size_t count;
  std::size_t run;  // How many consecutive elements belong to one channel.
  Normalization normalization;
};

}  // namespace forebay
