#include "runtime/image/kernels.hpp"

namespace forebay {

void deliver_deep_row(const Picture& picture, const Filter& across, const Filter& down,
                      std::uint32_t y, const RowTarget& target) {
  using Colour = std::array<double, 3>;
  thread_local std::vector<Colour> wide_row;
  wide_row.assign(across.end - across.first + across.taps, {});
  for (std::uint32_t tap = 0; tap < down.taps; ++tap) {
    const std::uint32_t row = std::min(down.first + down.starts[y] + tap, down.end - 1);
    for (std::uint32_t x = across.first; x < across.end; ++x) {
      const auto pixel = load<std::array<std::uint16_t, 3>>(picture.at(x, row));
      for (std::size_t channel = 0; channel < 3; ++channel)
        wide_row[x - across.first][channel] +=
            down.weights_of(y)[tap] * static_cast<double>(pixel[channel]);
    }
  }

  // A Normalization takes levels from 0 to 255.
  constexpr double kUnit = 255.0 / 65535 / (1U << 2 * Filter::kWeightBits);
  const Normalization& levels = *target.to_float;
  auto* const floats = reinterpret_cast<float*>(target.data);
  for (std::size_t x = 0; x < across.delivered; ++x) {
    Colour colour{};
    for (std::uint32_t tap = 0; tap < across.taps; ++tap) {
      for (std::size_t channel = 0; channel < 3; ++channel)
        colour[channel] += across.weights_of(x)[tap] * wide_row[across.starts[x] + tap][channel];
    }
    for (double& level : colour) level = std::clamp(level, 0.0, 255 / kUnit);
    if (target.channels == Channels::bgr) std::swap(colour[0], colour[2]);
    if (target.channels == Channels::gray)
      colour[0] = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2];
    for (std::size_t channel = 0; channel < levels.channels; ++channel) {
      floats[target.plane > 0 ? channel * target.plane + x : 3 * x + channel] = static_cast<float>(
          (colour[channel] * kUnit - levels.offset[channel]) * levels.factor[channel]);
    }
  }
}

}  // namespace forebay
