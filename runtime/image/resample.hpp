#pragma once

#include "runtime/image/kernels.hpp"

namespace forebay {

// Makes views of one image. It keeps its memory from one image to the next. For one thread at a
// time.
class Resampler {
 public:
  // Decodes what the views need, once. Throws BadRecord.
  void read(ImageReader& reader, std::span<const View> views);

  // These take the number of one of those views. The first is for a view with no padding; the
  // second, for an image that is not deep.
  void deliver(std::size_t view, RowTarget target, const Kernels& kernels);
  void draw(std::size_t view, Picture& canvas, const Kernels& kernels);

  // Filters all of another picture.
  void blur(const Picture& from, double deviation, Picture& to, const Kernels& kernels);

 private:
  struct Plan {
    View view;
    Filter across;
    Filter down;
  };

  // Valid until the next call.
  std::span<const std::uint32_t> blend(const Picture& from, const Plan& plan, std::uint32_t y,
                                       const Kernels& kernels);
  std::span<const std::uint32_t> row_of(const Plan& plan, std::uint32_t y, const Kernels& kernels);

  Picture picture_;
  std::vector<Plan> plans_;
  Plan blur_{};
  std::vector<const std::uint8_t*> rows_;
  std::vector<std::uint8_t> wide_row_;
  std::vector<std::uint32_t> row_;
};

// Delivers all of a picture that starts at the image's corner.
void deliver(const Picture& canvas, RowTarget target, const Kernels& kernels);

}  // namespace forebay
