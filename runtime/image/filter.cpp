#include "runtime/image/filter.hpp"

#include <cmath>

#include "base/units.hpp"

namespace forebay {

template <class Weight>
void Filter::sample(const Stretch& stretch, double reach, Weight weight_at) {
  const double step = stretch.step();
  const auto centre_of = [&](std::uint32_t pixel) { return stretch.start + (pixel + 0.5) * step; };
  const auto nearest = [&](double place) {
    return std::clamp(static_cast<std::uint32_t>(std::max(0.0, place + 0.5)), stretch.first_usable,
                      stretch.end_usable);
  };

  delivered = stretch.delivered;
  first = nearest(centre_of(0) - reach);
  end = nearest(centre_of(delivered - 1) + reach);
  taps = 2 * static_cast<std::uint32_t>(std::ceil(reach));
  starts.assign(round_up(delivered, 2), 0);
  weights.assign(starts.size() * taps, 0);

  thread_local std::vector<double> exact;
  exact.resize(taps);
  for (std::uint32_t pixel = 0; pixel < delivered; ++pixel) {
    const double centre = centre_of(pixel);
    const std::uint32_t start = nearest(centre - reach);
    const std::uint32_t count = std::min(taps, nearest(centre + reach) - start);
    double total = 0;
    for (std::uint32_t tap = 0; tap < count; ++tap)
      total += exact[tap] = weight_at(std::abs(start + tap + 0.5 - centre));

    const std::size_t place = stretch.is_mirrored ? delivered - 1 - pixel : pixel;
    starts[place] = start - first;
    // Rounding the running sum keeps the total exact, however many taps there are.
    const double unit = (1U << kWeightBits) / total;
    double sum = 0.5;
    for (std::uint32_t tap = 0; tap < count; ++tap) {
      const auto before = static_cast<int>(sum);
      sum += exact[tap] * unit;
      weights[place * taps + tap] = static_cast<std::int16_t>(static_cast<int>(sum) - before);
    }
  }
}

void Filter::pick_nearest(const Stretch& stretch) {
  delivered = stretch.delivered;
  first = stretch.under(0);
  end = stretch.under(delivered - 1) + 1;
  taps = 2;
  starts.assign(round_up(delivered, 2), 0);
  weights.assign(starts.size() * taps, 0);
  for (std::uint32_t pixel = 0; pixel < delivered; ++pixel) {
    starts[stretch.is_mirrored ? delivered - 1 - pixel : pixel] = stretch.under(pixel) - first;
    weights[std::size_t{pixel} * taps] = 1U << kWeightBits;
  }
}

void Filter::design(const Stretch& stretch, Interpolation interpolation) {
  const double width = std::max(stretch.step(), 1.0);
  switch (interpolation) {
    case Interpolation::nearest:
      return pick_nearest(stretch);
    case Interpolation::bilinear:
      return sample(stretch, width, [=](double away) { return std::max(0.0, width - away); });
    case Interpolation::bicubic:
      // Catmull and Rom's spline.
      return sample(stretch, 2 * width, [per_width = 1 / width](double away) {
        const double x = std::min(away * per_width, 2.0);
        return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
      });
  }
}

void Filter::design_blur(std::uint32_t length, double deviation) {
  // All distances are whole, and under 0.3% of the weight lies further out.
  std::vector<double> bell(static_cast<std::size_t>(std::ceil(3 * deviation)) + 1);
  for (std::size_t away = 0; away < bell.size(); ++away)
    bell[away] = std::exp(-0.5 * std::pow(static_cast<double>(away) / deviation, 2));
  sample({0, static_cast<double>(length), 0, length, length},
         static_cast<double>(bell.size()) - 0.5,
         [&](double away) { return bell[static_cast<std::size_t>(away)]; });
}

}  // namespace forebay
