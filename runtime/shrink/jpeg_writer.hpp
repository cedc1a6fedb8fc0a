#pragma once

#include <string>

#include "runtime/image/reader.hpp"

namespace forebay {

struct JpegSettings {
  Dimensions size;
  bool is_grey;
  std::uint32_t quality;
  unsigned orientation;  // As in EXIF.
};

// A baseline JPEG of `pixels`: rows of grey, or of red, green and blue, end to end. Throws
// BadRecord if JPEG cannot hold that size.
std::string encode_jpeg(Bytes pixels, const JpegSettings& settings);

}  // namespace forebay
