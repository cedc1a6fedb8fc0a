#pragma once

#include <string>

#include "runtime/image/reader.hpp"

namespace forebay {

// A PNG of rows of grey, or of red, green and blue, end to end. Throws BadRecord.
std::string encode_png(Bytes pixels, Dimensions size);
// Likewise, of values as a Mask gives those of the PNG `model`, with its depth and palette.
std::string encode_png_like(Bytes model, Bytes values, Dimensions size);

}  // namespace forebay
