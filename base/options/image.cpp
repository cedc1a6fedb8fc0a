#include "base/options/image.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/options/recipe.hpp"
#include "base/options/table.hpp"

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
  insist(options.image_size || (!options.resize && (options.crop != Crop::random || options.pad)),
         "image-size: `crop` and `resize` need it; set it, as in 224");
  insist(!options.resize || options.crop == Crop::center || options.pad,
         "resize: it comes before a centre crop, or one with `pad`; leave it unset, or set `crop` "
         "to center");
  insist(!options.pad || options.crop != Crop::none,
         "pad: it makes a random crop; leave `crop` unset");
  insist(options.pad.value_or(0) <
             (options.image_size ? std::min(size.height, size.width) : kLongestSide),
         "pad: a crop could miss the image; use less than `image-size`");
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
  insist(
      (options.crop == Crop::random && !options.pad) ||
          (options.crop_area == unset.crop_area && options.crop_aspect == unset.crop_aspect),
      "crop: `crop-area` and `crop-aspect` are for random crops with no `pad`; set it to random");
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
  insist(std::ranges::count(items_of(options.fields), kCropField) == 0,
         fmt::format("shrink: '{}' counts the pixels of stored images; leave one of them out",
                     kCropField));
  const std::uint32_t least = least_shrink(options);
  insist(*options.shrink >= least && *options.shrink <= kLongestSide,
         fmt::format("shrink: {} is {}; use {} to {}", *options.shrink,
                     *options.shrink < least && least > 1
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

double parse_real(std::string_view text) {
  const std::vector<double> reals = parse_reals(text);
  insist(reals.size() == 1, fmt::format("{} is not one number, as in 0.2", quote(text)));
  return reals[0];
}

std::array<double, 2> parse_bounds(std::string_view text) {
  const std::vector<double> reals = parse_reals(text);
  insist(reals.size() == 2, fmt::format("{} is not two numbers, as in 0.5,1", quote(text)));
  return {reals[0], reals[1]};
}

bool decodes_images(const Options& options) {
  return options.decode || !options.image.empty() || options.layout != Layout::chw ||
         !stated_image_options(options).empty();
}

std::vector<Options> views_of(const Options& options) {
  constexpr std::size_t kMostViews = 64;
  if (options.views.empty()) return {options};
  Options shared = options;
  shared.views.clear();
  std::vector<Options> views;
  for (std::string_view groups = options.views; !trimmed(groups).empty();) {
    Options own = shared;
    const std::uint64_t count = with_option_name(
        "views", [&] { return apply_view_settings(take_until(groups, ';'), own); });
    insist(count > 0 && count <= kMostViews - views.size(),
           fmt::format("views: give 1 to {} in all", kMostViews));
    views.insert(views.end(), count, own);
  }
  insist(!views.empty(), "views: it has none; leave it unset");
  return views;
}

std::vector<std::string> stated_image_options(const Options& options) {
  const Options unset;
  std::vector<std::string> stated;
  const auto add = [&](std::string_view name, bool is_stated, auto value) {
    if (is_stated) stated.push_back(fmt::format("{}={}", name, std::move(value)));
  };
  const auto add_list = [&](std::string_view name, auto Options::*member) {
    add(name, options.*member != unset.*member, fmt::join(options.*member, ","));
  };
  const ImageSize size = options.image_size.value_or(0);
  add("image-size", options.image_size.has_value(), fmt::format("{}x{}", size.height, size.width));
  add("crop", options.crop != unset.crop, name_of(options.crop));
  add("resize", options.resize.has_value(), options.resize.value_or(0));
  add_list("crop-area", &Options::crop_area);
  add_list("crop-aspect", &Options::crop_aspect);
  add("flip", options.flip, true);
  add("pad", options.pad.has_value(), options.pad.value_or(0));
  add("interpolation", options.interpolation != unset.interpolation,
      name_of(options.interpolation));
  add("augment", !options.augment.empty(), options.augment);
  add_list("jitter", &Options::jitter);
  add("grey", options.grey != 0, options.grey);
  add_list("blur", &Options::blur);
  add_list("solarize", &Options::solarize);
  add("erase", !options.erase.empty(), options.erase);
  add("views", !options.views.empty(), options.views);
  add("masks", !options.masks.empty(), fmt::to_string(fmt::join(items_of(options.masks), ",")));
  add("upright", options.upright, true);
  add_list("mean", &Options::mean);
  add_list("std", &Options::std);
  add("channels", options.channels.has_value(), name_of(options.channels.value_or(Channels::rgb)));
  add("dtype", options.dtype.has_value(),
      options.dtype == ElementType::uint8 ? "uint8" : "float32");
  return stated;
}

std::uint32_t least_shrink(const Options& options) {
  std::uint32_t least = 1;
  for (const Options& view : views_of(options)) {
    const ImageSize size = view.image_size.value_or(1);
    least = std::max(least, view.resize.value_or(std::max(size.height, size.width)));
  }
  return least;
}

void validate_image_options(const Options& options) {
  for (const Options& view : views_of(options)) {
    validate_geometry(view);
    validate_recipe(view);
  }
  validate_shrink(options);
  validate_levels(options);
}

}  // namespace forebay
