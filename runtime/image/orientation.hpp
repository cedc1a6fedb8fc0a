#pragma once

#include "runtime/image/reader.hpp"

namespace forebay {

inline constexpr unsigned kUpright = 1;

// The EXIF orientation of a JPEG or a PNG, from 1 to 8; kUpright if it has none that can be read.
unsigned orientation_of(Bytes file);

// The image, turned and mirrored as it is meant to be seen.
std::unique_ptr<ImageReader> upright(std::unique_ptr<ImageReader> stored, unsigned orientation);

}  // namespace forebay
