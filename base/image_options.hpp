#pragma once

#include "forebay/options.hpp"

// What the option table needs for the options on images. All throw OptionError.
namespace forebay {

// "224", or "HEIGHTxWIDTH"; a comma does as well.
ImageSize parse_image_size(std::string_view text);
// With commas between them.
std::vector<double> parse_reals(std::string_view text);
std::array<double, 2> parse_bounds(std::string_view text);

// Whether `decode` is set, or implied by another of them.
bool decodes_images(const Options& options);

// That they are in range, and fit each other.
void validate_image_options(const Options& options);

}  // namespace forebay
