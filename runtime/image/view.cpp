#include "runtime/image/view.hpp"

#include <cmath>

#include "base/units.hpp"
#include "runtime/order/permutation.hpp"

namespace forebay {
namespace {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : seed_(seed) {}

  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(roll() >> 11U) * 0x1p-53;
  }
  std::uint32_t below(std::uint32_t end) {
    return static_cast<std::uint32_t>((roll() >> 32U) * end >> 32U);
  }

 private:
  std::uint64_t roll() { return derive_key(seed_, rolls_++); }

  std::uint64_t seed_;
  std::uint64_t rolls_ = 0;
};

// Cut out first, and then resized.
Stretch cut_out(std::uint32_t start, std::uint32_t length, std::uint32_t delivered) {
  return {static_cast<double>(start), static_cast<double>(length), start, start + length,
          delivered};
}

// Resized first, and then its middle cut out.
Stretch middle_of(std::uint32_t length, std::uint64_t resized, std::uint32_t delivered) {
  const double step = length / static_cast<double>(resized);
  const double margin = std::nearbyint(static_cast<double>(resized - delivered) / 2);
  return {margin * step, delivered * step, 0, length, delivered};
}

View centre_view(Dimensions image, ImageSize size, std::optional<std::uint32_t> shorter_side) {
  const std::uint64_t width = shorter_side.value_or(size.width);
  const std::uint64_t height = shorter_side.value_or(size.height);
  return {
      middle_of(image.width, std::max(width, image.width * height / image.height), size.width),
      middle_of(image.height, std::max(height, image.height * width / image.width), size.height)};
}

View random_view(const Options& options, Dimensions image, ImageSize size, Dice& dice) {
  const auto whole = [](double length) {
    return static_cast<std::uint32_t>(std::min(std::nearbyint(length), 0x1p31));
  };
  const auto [narrowest, widest] = options.crop_aspect;
  for (int tries = 0; tries < 10; ++tries) {
    const double area =
        dice.between(options.crop_area[0], options.crop_area[1]) * image.width * image.height;
    const double aspect = std::exp(dice.between(std::log(narrowest), std::log(widest)));
    const std::uint32_t width = whole(std::sqrt(area * aspect));
    const std::uint32_t height = whole(std::sqrt(area / aspect));
    if (width == 0 || width > image.width || height == 0 || height > image.height) continue;
    return {cut_out(dice.below(image.width - width + 1), width, size.width),
            cut_out(dice.below(image.height - height + 1), height, size.height)};
  }
  const std::uint32_t width = std::clamp(whole(image.height * widest), 1U, image.width);
  const std::uint32_t height = std::clamp(whole(image.width / narrowest), 1U, image.height);
  return {cut_out((image.width - width) / 2, width, size.width),
          cut_out((image.height - height) / 2, height, size.height)};
}

}  // namespace

Stretch Stretch::shrunk(std::uint32_t factor) const {
  return {start / factor,
          length / factor,
          first_usable / factor,
          static_cast<std::uint32_t>(divide_up(end_usable, factor)),
          delivered,
          is_mirrored};
}

View choose_view(const Options& options, Dimensions image, std::uint64_t seed) {
  Dice dice(seed);
  // Rolled even without `flip`, so that `flip` does not change the crops.
  const bool is_mirrored = dice.below(2) == 1 && options.flip;
  const ImageSize size = options.image_size.value_or(ImageSize(image.height, image.width));
  View view{cut_out(0, image.width, size.width), cut_out(0, image.height, size.height)};
  if (options.crop == Crop::center) view = centre_view(image, size, options.resize);
  if (options.crop == Crop::random) view = random_view(options, image, size, dice);
  view.across.is_mirrored = is_mirrored;
  return view;
}

}  // namespace forebay
