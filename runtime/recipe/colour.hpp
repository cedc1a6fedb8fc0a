#pragma once

#include "runtime/recipe/canvas.hpp"

// Operations that move no pixel, as Pillow's and torchvision's. A `factor` of 1 changes nothing.
namespace forebay {

void adjust_brightness(Canvas& canvas, double factor);
void adjust_contrast(Canvas& canvas, double factor);
void adjust_saturation(Canvas& canvas, double factor);
void adjust_sharpness(Canvas& canvas, double factor);
// By a share of the colour wheel, from -0.5 to 0.5.
void turn_hue(Canvas& canvas, double share);
void blur(Canvas& canvas, double deviation);

// Inverts the levels from `threshold` up.
void solarize(Canvas& canvas, double threshold);
// Adds to the levels below 128.
void brighten_shadows(Canvas& canvas, double levels);
void posterize(Canvas& canvas, double kept_bits);
// These two treat each channel apart.
void stretch_levels(Canvas& canvas);
void equalize(Canvas& canvas);

}  // namespace forebay
