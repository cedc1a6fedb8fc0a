#include "base/image_options.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

constexpr std::uint32_t kLongestSide = 16384;

void insist(bool holds, const std::string& complaint) {
  if (!holds) throw OptionError(complaint);
}

void validate_geometry(const Options& options) {
  const ImageSize size = options.image_size.value_or(1);
  const std::uint32_t longer = std::max(size.height, size.width);
  insist(std::min(size.height, size.width) > 0 && longer <= kLongestSide,
         fmt::format("image-size: a side is out of range; use 1 to {}", kLongestSide));
  insist(options.image_size || (!options.resize && options.crop != Crop::random),
         "image-size: `crop` and `resize` need it; set it, as in 224");
  insist(!options.resize || options.crop == Crop::center,
         "resize: it comes before a centre crop only; leave it unset, or set `crop` to center");
  insist(options.resize.value_or(longer) >= longer && options.resize.value_or(0) <= kLongestSide,
         fmt::format("resize: {} is out of range for this `image-size`; use {} to {}",
                     options.resize.value_or(0), longer, kLongestSide));

  const auto [least, most] = options.crop_area;
  insist(least > 0 && least <= most && most <= 1,
         "crop-area: give two shares of the image's area, above 0 and up to 1, the lesser first");
  const auto [narrowest, widest] = options.crop_aspect;
  insist(narrowest >= 1e-3 && narrowest <= widest && widest <= 1e3,
         "crop-aspect: give two widths over heights, from 0.001 to 1000, the lesser first");
  const Options unset;
  insist(options.crop == Crop::random ||
             (options.crop_area == unset.crop_area && options.crop_aspect == unset.crop_aspect),
         "crop: `crop-area` and `crop-aspect` are for random crops; set it to random");
}

void validate_levels(const Options& options) {
  for (const auto& [name, values] :
       {std::pair("mean", options.mean), std::pair("std", options.std)}) {
    insist(values.size() <= 1 || values.size() == 3,
           fmt::format("{}: it has {} values; give one, or one for each of three channels", name,
                       values.size()));
    insist(
        std::ranges::all_of(values, [](float value) { return std::abs(value) <= 1; }),
        fmt::format("{}: it is on a scale of 0 to 1, as in torchvision; divide it by 255", name));
    insist(values.empty() || options.dtype != ElementType::uint8,
           fmt::format("dtype: `{}` gives floats; leave one of the two unset", name));
  }
  insist(std::ranges::all_of(options.std, [](float value) { return value >= 1e-6F; }),
         "std: pixels are divided by it; give values above 0");
  insist(!options.dtype || options.dtype == ElementType::uint8 ||
             options.dtype == ElementType::float32,
         "dtype: images are uint8 or float32; name one of those");
}

void validate_shrink(const Options& options) {
  insist(options.shrink_quality >= 1 && options.shrink_quality <= 100,
         fmt::format("shrink-quality: {} is out of range; use 1 to 100", options.shrink_quality));
  insist(options.shrink || options.shrink_quality == Options{}.shrink_quality,
         "shrink: `shrink-quality` needs it; set it, as in 256");
  if (!options.shrink) return;
  const std::uint32_t least = least_shrink(options);
  insist(*options.shrink >= least && *options.shrink <= kLongestSide,
         fmt::format("shrink: {} is {}; use {} to {}", *options.shrink,
                     *options.shrink < least && options.image_size
                         ? "less than the crop needs, so images would be enlarged again"
                         : "out of range",
                     least, kLongestSide));
  insist(!options.raw, "shrink: `raw` delivers records as they are stored; leave one of them out");
}

}  // namespace

ImageSize parse_image_size(std::string_view text) {
  const std::size_t cross = text.find_first_of("xX,");
  const auto height = integer_in<std::uint32_t>(trimmed(text.substr(0, cross)));
  const auto width = integer_in<std::uint32_t>(trimmed(text.substr(cross + 1)));
  if (!height || !width) {
    throw OptionError(
        fmt::format("{} is not a side in pixels, as in 224, or HEIGHTxWIDTH", quote(text)));
  }
  return {*height, *width};
}

std::vector<double> parse_reals(std::string_view text) {
  std::vector<double> reals;
  while (!text.empty()) {
    const std::string_view item = trimmed(take_until(text, ','));
    const auto [end, error] = std::from_chars(item.begin(), item.end(), reals.emplace_back());
    insist(error == std::errc{} && end == item.end() && std::abs(reals.back()) < 1e30,
           fmt::format("{} is not a number; write them as in 0.485,0.456,0.406", quote(item)));
  }
  return reals;
}

std::array<double, 2> parse_bounds(std::string_view text) {
  const std::vector<double> reals = parse_reals(text);
  insist(reals.size() == 2, fmt::format("{} is not two numbers, as in 0.5,1", quote(text)));
  return {reals[0], reals[1]};
}

bool decodes_images(const Options& options) {
  return options.decode || !options.image.empty() || options.channels || options.image_size ||
         options.crop != Crop::center || options.flip || options.upright || !options.mean.empty() ||
         !options.std.empty() || options.layout != Layout::chw || options.dtype;
}

std::uint32_t least_shrink(const Options& options) {
  const ImageSize size = options.image_size.value_or(1);
  return options.resize.value_or(std::max(size.height, size.width));
}

void validate_image_options(const Options& options) {
  validate_geometry(options);
  validate_shrink(options);
  validate_levels(options);
}

}  // namespace forebay
