#include "runtime/image/filter.hpp"

#include <cmath>

#include "base/units.hpp"

namespace forebay {

void Filter::design(const Stretch& stretch) {
  const double step = stretch.length / stretch.delivered;
  const double reach = std::max(step, 1.0);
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

  for (std::uint32_t pixel = 0; pixel < delivered; ++pixel) {
    const double centre = centre_of(pixel);
    const std::uint32_t start = nearest(centre - reach);
    const std::uint32_t count = std::min(taps, nearest(centre + reach) - start);
    const auto weight_of = [&](std::uint32_t tap) {
      return std::max(0.0, reach - std::abs(start + tap + 0.5 - centre));
    };
    double total = 0;
    for (std::uint32_t tap = 0; tap < count; ++tap) total += weight_of(tap);

    const std::size_t place = stretch.is_mirrored ? delivered - 1 - pixel : pixel;
    starts[place] = start - first;
    // Rounding the running sum keeps the total exact, however many taps there are.
    const double unit = (1U << kWeightBits) / total;
    double sum = 0.5;
    for (std::uint32_t tap = 0; tap < count; ++tap) {
      const auto before = static_cast<int>(sum);
      sum += weight_of(tap) * unit;
      weights[place * taps + tap] = static_cast<std::int16_t>(static_cast<int>(sum) - before);
    }
  }
}

}  // namespace forebay
