#pragma once

#include <vector>

#include "runtime/image/view.hpp"

namespace forebay {

// Resampling or blurring along one axis. Each delivered pixel is a weighted sum of `taps`
// neighbours.
struct Filter {
  static constexpr unsigned kWeightBits = 14;

  // These compute the members below, reusing the vectors' memory. As Pillow's, a filter that
  // shrinks is widened so that nothing aliases, unless it takes the nearest pixel.
  void design(const Stretch& stretch, Interpolation interpolation);
  void design_blur(std::uint32_t length, double deviation);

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

 private:
  // `weight_at` takes a distance from a pixel's centre, of up to `reach`.
  template <class Weight>
  void sample(const Stretch& stretch, double reach, Weight weight_at);
  void pick_nearest(const Stretch& stretch);
};

}  // namespace forebay
