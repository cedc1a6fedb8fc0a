#pragma once

#include <cmath>
#include <numbers>

#include "runtime/order/permutation.hpp"

namespace forebay {

// The random choices for one image.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : seed_(seed) {}

  std::uint64_t roll() { return derive_key(seed_, rolls_++); }
  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(roll() >> 11U) * 0x1p-53;
  }
  std::uint32_t below(std::uint32_t end) {
    return static_cast<std::uint32_t>((roll() >> 32U) * end >> 32U);
  }
  bool has_chance(double chance) { return between(0, 1) < chance; }
  double either_sign(double value) { return below(2) == 1 ? -value : value; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - between(0, 1)));
    return radius * std::cos(between(0, 2 * std::numbers::pi));
  }

  // Dice of their own for each purpose, so that one choice does not move another.
  [[nodiscard]] Dice for_purpose(std::uint32_t purpose) const {
    return Dice(derive_key(seed_, ~std::uint64_t{purpose}));
  }

 private:
  std::uint64_t seed_;
  std::uint64_t rolls_ = 0;
};

}  // namespace forebay
