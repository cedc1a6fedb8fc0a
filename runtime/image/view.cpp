#include "runtime/image/view.hpp"

#include <cmath>

#include "base/units.hpp"

namespace forebay {
namespace {

// Cut out first, and then resized.
Stretch cut_out(std::uint32_t start, std::uint32_t length, std::uint32_t delivered) {
  return {static_cast<double>(start), static_cast<double>(length), start, start + length,
          delivered};
}

// Resized first, and then a window cut out, which may reach past its ends.
Stretch window_of(std::uint32_t length, std::uint64_t resized, std::int64_t offset,
                  std::uint32_t size) {
  const auto whole = static_cast<std::int64_t>(resized);
  offset = std::clamp<std::int64_t>(offset, 1 - std::int64_t{size}, whole - 1);
  const std::int64_t first = std::max<std::int64_t>(offset, 0);
  const auto seen = static_cast<std::uint32_t>(std::min(offset + size, whole) - first);
  const double step = length / static_cast<double>(resized);
  const auto before = static_cast<std::uint32_t>(first - offset);
  return {static_cast<double>(first) * step,
          seen * step,
          0,
          length,
          seen,
          before,
          size - before - seen};
}

// So that it covers `size`, with its proportions kept.
std::pair<std::uint64_t, std::uint64_t> resized_to_cover(Dimensions image, ImageSize size) {
  return {
      std::max<std::uint64_t>(size.width, std::uint64_t{image.width} * size.height / image.height),
      std::max<std::uint64_t>(size.height, std::uint64_t{image.height} * size.width / image.width)};
}

View centre_view(Dimensions image, ImageSize size, std::optional<std::uint32_t> shorter_side) {
  const auto middle_of = [](std::uint32_t length, std::uint64_t resized, std::uint32_t side) {
    return window_of(length, resized, std::llrint(static_cast<double>(resized - side) / 2), side);
  };
  const auto [width, height] =
      resized_to_cover(image, shorter_side ? ImageSize(*shorter_side) : size);
  return {middle_of(image.width, width, size.width), middle_of(image.height, height, size.height)};
}

// An image that is still too small gets as much more padding as it lacks, on both sides.
View padded_view(const Options& options, Dimensions image, ImageSize size, Dice& dice) {
  const auto anywhere_in = [&](std::uint32_t length, std::uint64_t resized, std::uint32_t side) {
    const std::int64_t pad = options.pad.value_or(0);
    const std::int64_t spare = static_cast<std::int64_t>(resized) + 2 * pad - side;
    const std::int64_t least = std::min<std::int64_t>(spare, 0) - pad;
    return window_of(length, resized,
                     least + dice.below(static_cast<std::uint32_t>(std::abs(spare) + 1)), side);
  };
  const auto [width, height] =
      options.resize ? resized_to_cover(image, *options.resize)
                     : std::pair<std::uint64_t, std::uint64_t>(image.width, image.height);
  return {anywhere_in(image.width, width, size.width),
          anywhere_in(image.height, height, size.height)};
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
  Stretch smaller = *this;
  smaller.start /= factor;
  smaller.length /= factor;
  smaller.first_usable /= factor;
  smaller.end_usable = static_cast<std::uint32_t>(divide_up(end_usable, factor));
  return smaller;
}

View View::whole(Dimensions image, Dimensions size, Interpolation interpolation) {
  return {cut_out(0, image.width, size.width), cut_out(0, image.height, size.height),
          interpolation};
}

View choose_view(const Options& options, Dimensions image, Dice dice) {
  // Rolled even without `flip`, so that `flip` does not change the crops.
  const bool is_mirrored = dice.below(2) == 1 && options.flip;
  const ImageSize size = options.image_size.value_or(ImageSize(image.height, image.width));
  View view = options.pad                    ? padded_view(options, image, size, dice)
              : options.crop == Crop::center ? centre_view(image, size, options.resize)
              : options.crop == Crop::random ? random_view(options, image, size, dice)
                                             : View::whole(image, {size.width, size.height});
  view.across.is_mirrored = is_mirrored;
  view.interpolation = options.interpolation;
  return view;
}

}  // namespace forebay
