#include "runtime/order/spread.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/ids.hpp"
#include "base/units.hpp"
#include "runtime/order/permutation.hpp"

namespace forebay {
namespace {

constexpr std::uint64_t kStepsToTry = 16;

// The continued fraction whose terms are 1 or 2, as `bits` says. With such small terms, its
// multiples spread nearly as evenly as the golden ratio's, whose terms are all 1.
std::uint64_t even_step(std::uint64_t bits) {
  std::uint64_t numerator = 1;
  std::uint64_t denominator = 2;
  for (; denominator < std::uint64_t{1} << 40U; bits /= 2)
    denominator = std::exchange(numerator, denominator) + (1 + bits % 2) * denominator;
  return scale(~std::uint64_t{0}, numerator, denominator);
}

// How much the first `count` multiples of a step bunch: the sum of its continued fraction's terms.
std::uint64_t bunching(std::uint64_t step, std::uint64_t count) {
  std::uint64_t sum = 0;
  std::uint64_t whole = ~std::uint64_t{0};
  for (std::uint64_t earlier = 0, multiples = 1; multiples < count;) {
    const std::uint64_t term = std::min(step == 0 ? count : whole / step, count / multiples);
    sum += term;
    multiples = std::exchange(earlier, multiples) + term * multiples;
    if (step != 0) step = std::exchange(whole, step) % step;
  }
  return sum;
}

// How much cached runs would come in waves through an epoch, in thousandths. They do if some small
// multiples of the step and of the cache's own step nearly cancel over `count` runs.
std::uint64_t resonance(std::uint64_t step, std::uint64_t cache_step, std::uint64_t count) {
  constexpr std::uint64_t kMostWaves = 32;
  const std::uint64_t turn = ~std::uint64_t{0} / count;
  std::uint64_t sum = 0;
  for (std::uint64_t waves = 1; waves <= std::min(kMostWaves, count / 16); ++waves) {
    for (const std::int64_t harmonic : {-3, -2, -1, 1, 2, 3}) {
      const std::uint64_t drift = waves * step + static_cast<std::uint64_t>(harmonic) * cache_step;
      const std::uint64_t turns = std::min(drift, -drift) / (turn / 4 + 1);
      sum += 1000 / static_cast<std::uint64_t>(std::abs(harmonic)) / (turns + 1);
    }
  }
  return sum;
}

}  // namespace

Spread::Spread(std::uint64_t runs, std::uint64_t lanes, std::uint64_t key)
    : start_(derive_key(key, kStepsToTry)) {
  const std::uint64_t in_lane = divide_up(runs, lanes);
  std::uint64_t least = ~std::uint64_t{0};
  for (std::uint64_t attempt = 0; attempt < kStepsToTry; ++attempt) {
    const std::uint64_t step = even_step(derive_key(key, attempt));
    const std::uint64_t sum = 50 * bunching(step * lanes, in_lane) +
                              resonance(step * lanes, cache_priority(BlockId{1}) * lanes, in_lane);
    if (sum < least) step_ = step;
    least = std::min(least, sum);
  }
}

}  // namespace forebay
