#pragma once

#include "runtime/image/reader.hpp"

namespace forebay {

// An image's sides before and after it is shrunk.
struct Scaling {
  // Of something that lies over the image, at any resolution.
  [[nodiscard]] Dimensions of(Dimensions other) const;

  Dimensions before;
  Dimensions after;
};

// Adds a mask to `out`, scaled as its image is. Each new pixel is the old one under its centre, so
// no value is made up. A PNG keeps its palette and depth, another file becomes a PNG, and an array
// with the image's sides keeps its type. Other arrays and text are copied. Throws BadRecord for the
// rest.
void add_scaled_mask(std::size_t field, const FieldValue& value, Scaling scaling, FieldWriter& out);

}  // namespace forebay
