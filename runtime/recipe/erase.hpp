#pragma once

#include "runtime/image/kernels.hpp"

namespace forebay {

// Normal noise, in the units of the delivered image.
struct Noise {
  float mean = 0;
  float deviation = 0;
};

// Fills a random rectangle of a delivered image, as timm's RandomErasing does.
void erase(const RowTarget& image, Dimensions size, Noise noise, Dice& dice);

}  // namespace forebay
