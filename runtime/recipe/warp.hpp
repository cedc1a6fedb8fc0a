#pragma once

#include "runtime/recipe/canvas.hpp"

namespace forebay {

// Says where in the old picture each point of the new one comes from, as Pillow's AFFINE does.
struct Affine {
  // Anticlockwise, about the centre.
  static Affine rotation(double degrees, Dimensions size);

  double x_by_x = 1;
  double x_by_y = 0;
  double x_shift = 0;
  double y_by_x = 0;
  double y_by_y = 1;
  double y_shift = 0;
};

// A pixel that comes from outside the picture is `fill`.
void warp(Canvas& canvas, const Affine& affine, Interpolation interpolation, std::uint32_t fill);

}  // namespace forebay
