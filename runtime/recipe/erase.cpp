#include "runtime/recipe/erase.hpp"

namespace forebay {
namespace {

std::optional<Rect> choose_rectangle(Dimensions size, Dice& dice) {
  for (int tries = 0; tries < 10; ++tries) {
    const double area = dice.between(0.02, 1.0 / 3) * size.width * size.height;
    const double aspect = std::exp(dice.between(std::log(0.3), -std::log(0.3)));
    const auto height = static_cast<std::uint32_t>(std::lrint(std::sqrt(area * aspect)));
    const auto width = static_cast<std::uint32_t>(std::lrint(std::sqrt(area / aspect)));
    if (width >= size.width || height >= size.height) continue;
    const std::uint32_t top = dice.below(size.height - height + 1);
    const std::uint32_t left = dice.below(size.width - width + 1);
    return Rect{left, top, left + width, top + height};
  }
  return std::nullopt;
}

// Evenly spaced quantiles of the normal distribution, since a look-up is far quicker than a draw.
const std::array<float, 4096>& normal_quantiles() {
  static const auto quantiles = [] {
    std::array<float, 4096> all{};
    for (std::size_t place = 0; place < all.size(); ++place) {
      const double share = (static_cast<double>(place) + 0.5) / static_cast<double>(all.size());
      double value = 0;
      for (double step = 2; step > 1e-5; step /= 2)
        value += std::erfc(-value / std::numbers::sqrt2) / 2 < share ? step : -step;
      all.at(place) = static_cast<float>(value);
    }
    return all;
  }();
  return quantiles;
}

}  // namespace

void erase(const RowTarget& image, Dimensions size, Noise noise, Dice& dice) {
  const std::optional<Rect> chosen = choose_rectangle(size, dice);
  if (!chosen) return;
  const std::array<float, 4096>& quantiles = normal_quantiles();
  const std::size_t channels = image.channels == Channels::gray ? 1 : 3;
  const std::size_t in_pixel = image.plane > 0 ? 1 : channels;
  for (std::size_t plane = 0; plane < channels / in_pixel; ++plane) {
    for (std::size_t y = chosen->top; y < chosen->bottom; ++y) {
      const std::size_t row = plane * image.plane + y * size.width * in_pixel;
      for (std::size_t at = row + chosen->left * in_pixel; at < row + chosen->right * in_pixel;
           ++at) {
        const float value =
            noise.mean + noise.deviation * quantiles[dice.roll() % quantiles.size()];
        if (image.to_float != nullptr) {
          reinterpret_cast<float*>(image.data)[at] = value;
        } else {
          image.data[at] = static_cast<std::byte>(std::clamp(static_cast<int>(value), 0, 255));
        }
      }
    }
  }
}

}  // namespace forebay
