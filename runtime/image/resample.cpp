#include "runtime/image/resample.hpp"

namespace forebay {
namespace {

std::uint32_t shrink_for(const View& view, std::uint32_t most) {
  // A decoder's own shrinking is cruder than the filter, which is left to do this much.
  constexpr double kLeastFilteredShrink = 2;
  if (view.interpolation == Interpolation::nearest) return 1;
  const double least = std::min(view.across.step(), view.down.step());
  std::uint32_t shrink = most;
  while (shrink > 1 && shrink * kLeastFilteredShrink > least) shrink /= 2;
  return shrink;
}

}  // namespace

void Resampler::read(ImageReader& reader, std::span<const View> views) {
  std::uint32_t shrink = reader.most_shrink();
  for (const View& view : views) shrink = shrink_for(view, shrink);
  plans_.resize(std::max(plans_.size(), views.size()));
  Rect needed{~0U, ~0U, 0, 0};
  for (std::size_t number = 0; number < views.size(); ++number) {
    auto& [view, across, down] = plans_[number];
    view = views[number];
    across.design(view.across.shrunk(shrink), view.interpolation);
    down.design(view.down.shrunk(shrink), view.interpolation);
    needed = {std::min(needed.left, across.first), std::min(needed.top, down.first),
              std::max(needed.right, across.end), std::max(needed.bottom, down.end)};
  }
  reader.read(needed, shrink, picture_);
}

// Down first: that pass is the cheaper for each pixel, and leaves the other only one row.
std::span<const std::uint32_t> Resampler::blend(const Picture& from, const Plan& plan,
                                                std::uint32_t y, const Kernels& kernels) {
  const auto& [view, across, down] = plan;
  const std::size_t wide_bytes = (across.end - across.first) * Picture::kPixelBytes;
  rows_.resize(down.taps);
  wide_row_.resize(wide_bytes + across.taps * Picture::kPixelBytes + Picture::kSlackBytes);
  row_.resize(across.starts.size());
  for (std::uint32_t tap = 0; tap < down.taps; ++tap)
    rows_[tap] = from.at(across.first, std::min(down.first + down.starts[y] + tap, down.end - 1));
  kernels.blend_rows(rows_, down.weights_of(y), wide_bytes, wide_row_.data());
  kernels.blend_columns(wide_row_.data(), across, row_.data());
  return std::span(row_).first(across.delivered);
}

std::span<const std::uint32_t> Resampler::row_of(const Plan& plan, std::uint32_t y,
                                                 const Kernels& kernels) {
  const View& view = plan.view;
  if (!view.across.is_copied() || !view.down.is_copied()) return blend(picture_, plan, y, kernels);
  const std::uint8_t* const first = picture_.at(static_cast<std::uint32_t>(view.across.start),
                                                static_cast<std::uint32_t>(view.down.start) + y);
  return {reinterpret_cast<const std::uint32_t*>(first), view.across.delivered};
}

void Resampler::deliver(std::size_t view, RowTarget target, const Kernels& kernels) {
  const Plan& plan = plans_[view];
  const bool is_deep = picture_.pixel_bytes() > Picture::kPixelBytes;
  for (std::uint32_t y = 0; y < plan.down.delivered; ++y) {
    is_deep ? deliver_deep_row(picture_, plan.across, plan.down, y, target)
            : kernels.deliver(row_of(plan, y, kernels), target);
    target.data += plan.across.delivered * target.pixel_step();
  }
}

void Resampler::draw(std::size_t view, Picture& canvas, const Kernels& kernels) {
  const Plan& plan = plans_[view];
  const Stretch& across = plan.view.across;
  const Stretch& down = plan.view.down;
  canvas.cover({0, 0, across.size(), down.size()});
  if (across.size() > across.delivered || down.size() > down.delivered)
    std::fill_n(canvas.at(0, 0), canvas.row_bytes() * down.size(), 0);
  for (std::uint32_t y = 0; y < down.delivered; ++y)
    std::ranges::copy(row_of(plan, y, kernels), &canvas.row(down.margin() + y)[across.margin()]);
}

void Resampler::blur(const Picture& from, double deviation, Picture& to, const Kernels& kernels) {
  const auto [width, height] = from.size();
  blur_.across.design_blur(width, deviation);
  blur_.down.design_blur(height, deviation);
  to.cover({0, 0, width, height});
  for (std::uint32_t y = 0; y < height; ++y)
    std::ranges::copy(blend(from, blur_, y, kernels), to.row(y).begin());
}

void deliver(const Picture& canvas, RowTarget target, const Kernels& kernels) {
  for (std::uint32_t y = 0; y < canvas.size().height; ++y) {
    kernels.deliver(canvas.row(y), target);
    target.data += canvas.size().width * target.pixel_step();
  }
}

}  // namespace forebay
