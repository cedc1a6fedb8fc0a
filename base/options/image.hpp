#pragma once

#include "forebay/options.hpp"

// Parsers and checks for the image options. All throw OptionError.
namespace forebay {

// "224", or "HEIGHTxWIDTH"; a comma may replace the x.
ImageSize parse_image_size(std::string_view text);
// Numbers separated by commas.
std::vector<double> parse_reals(std::string_view text);
double parse_real(std::string_view text);
std::array<double, 2> parse_bounds(std::string_view text);

// Whether `decode` is set, or implied by another image option.
bool decodes_images(const Options& options);

// The options of each view, which have no `views` of their own; or else just `options`.
std::vector<Options> views_of(const Options& options);

// Those that decide the pixels and are not at their defaults, each as "name=value".
std::vector<std::string> stated_image_options(const Options& options);

// Fields that say where a view lies in its image. `fields` may name them.
inline constexpr std::string_view kCropField = "image.crop";
inline constexpr std::string_view kFlipField = "image.flip";

// The least `shrink` that leaves the crop the pixels that it needs.
std::uint32_t least_shrink(const Options& options);

// Checks that the image options are in range and consistent.
void validate_image_options(const Options& options);

}  // namespace forebay
