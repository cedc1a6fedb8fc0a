#include "runtime/image/resample.hpp"

namespace forebay {
namespace {

// A decoder's own shrinking is cruder than the filter, which is left to do this much.
constexpr double kLeastFilteredShrink = 2;

// A thread's memory, from one image to the next.
struct ThreadBuffers {
  Picture picture;
  Filter across;
  Filter down;
  std::vector<const std::uint8_t*> rows;
  std::vector<std::uint8_t> wide_row;
  std::vector<std::uint32_t> row;
};

std::uint32_t shrink_for(const View& view, std::uint32_t most) {
  const double least =
      std::min(view.across.length / view.across.delivered, view.down.length / view.down.delivered);
  std::uint32_t shrink = most;
  while (shrink > 1 && shrink * kLeastFilteredShrink > least) shrink /= 2;
  return shrink;
}

}  // namespace

void resample(ImageReader& reader, const View& view, RowTarget target, const Kernels& kernels) {
  thread_local ThreadBuffers buffers;
  auto& [picture, across, down, rows, wide_row, row] = buffers;

  const std::uint32_t shrink = shrink_for(view, reader.most_shrink());
  across.design(view.across.shrunk(shrink));
  down.design(view.down.shrunk(shrink));
  reader.read({across.first, down.first, across.end, down.end}, shrink, picture);

  const std::size_t wide_bytes = (across.end - across.first) * Picture::kPixelBytes;
  rows.resize(down.taps);
  wide_row.resize(wide_bytes + across.taps * Picture::kPixelBytes + Picture::kSlackBytes);
  row.resize(across.starts.size());
  const std::size_t step =
      (target.to_float != nullptr ? sizeof(float) : 1) * (target.plane > 0 ? 1 : 3);

  const bool is_copied = view.across.is_copied() && view.down.is_copied();
  // Down first: that pass is the cheaper for each pixel, and leaves the other only one row.
  for (std::uint32_t y = 0; y < down.delivered; ++y) {
    if (picture.pixel_bytes() > Picture::kPixelBytes) {
      deliver_deep_row(picture, across, down, y, target);
    } else if (is_copied) {
      const std::uint8_t* const pixels_of_row =
          picture.at(static_cast<std::uint32_t>(view.across.start),
                     static_cast<std::uint32_t>(view.down.start) + y);
      kernels.deliver({reinterpret_cast<const std::uint32_t*>(pixels_of_row), across.delivered},
                      target);
    } else {
      for (std::uint32_t tap = 0; tap < down.taps; ++tap)
        rows[tap] =
            picture.at(across.first, std::min(down.first + down.starts[y] + tap, down.end - 1));
      kernels.blend_rows(rows, down.weights_of(y), wide_bytes, wide_row.data());
      kernels.blend_columns(wide_row.data(), across, row.data());
      kernels.deliver(std::span(row).first(across.delivered), target);
    }
    target.data += across.delivered * step;
  }
}

}  // namespace forebay
