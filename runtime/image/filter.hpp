#pragma once

#include <vector>

#include "runtime/image/view.hpp"

namespace forebay {

// Bilinear resampling along one axis, widened where it shrinks so that nothing aliases; as
// Pillow's. Each delivered pixel is a weighted sum of `taps` neighbours.
struct Filter {
  static constexpr unsigned kWeightBits = 14;

  // Computes the members below, reusing the vectors' memory.
  void design(const Stretch& stretch);

  [[nodiscard]] const std::int16_t* weights_of(std::size_t pixel) const {
    return weights.data() + pixel * taps;
  }

  std::uint32_t delivered = 0;
  std::uint32_t first = 0;  // Of the image's pixels that have any weight.
  std::uint32_t end = 0;
  std::uint32_t taps = 0;  // Even. Those past `end` have no weight.
  // These have an even number of pixels, so that kernels can work in pairs.
  std::vector<std::uint32_t> starts;  // Counting from `first`.
  std::vector<std::int16_t> weights;  // A pixel's add up to exactly 1 << kWeightBits.
};

}  // namespace forebay
