#pragma once

#include "runtime/image/kernels.hpp"

namespace forebay {

// Decodes what `view` needs of an image, and delivers it row by row from `target` on. Throws
// BadRecord.
void resample(ImageReader& reader, const View& view, RowTarget target, const Kernels& kernels);

}  // namespace forebay
