#pragma once

#include "runtime/image/kernels.hpp"

namespace forebay {

// Fills a random rectangle of a delivered image, as timm's RandomErasing does: with zeros, or with
// normal noise. Floats get a deviation of 1 about 0, and bytes one of 64 about 128.
void erase(const RowTarget& image, Dimensions size, bool has_noise, Dice& dice);

}  // namespace forebay
