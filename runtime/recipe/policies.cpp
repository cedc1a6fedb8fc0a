#include "runtime/recipe/policies.hpp"

#include "runtime/recipe/colour.hpp"
#include "runtime/recipe/warp.hpp"

namespace forebay {
namespace {

// One draw of a policy.
struct Turn {
  [[nodiscard]] double width() const { return canvas.picture.size().width; }
  [[nodiscard]] double height() const { return canvas.picture.size().height; }
  // At full strength `most`, in either direction.
  [[nodiscard]] double up_to(double most) const { return sign * strength * most; }
  void move(const Affine& affine) const { warp(canvas, affine, interpolation, fill); }
  void rotate(double degrees) const { move(Affine::rotation(degrees, canvas.picture.size())); }

  // The rest are RandAugment's.
  [[nodiscard]] double factor() const {
    return is_increasing ? std::max(0.1, 1 + up_to(0.9)) : 0.1 + 1.8 * strength;
  }
  [[nodiscard]] double whole_up_to(double most) const { return std::trunc(strength * most); }
  // What an operation leaves alone, out of `all`.
  [[nodiscard]] double kept_of(double all) const {
    return is_increasing ? all - whole_up_to(all) : whole_up_to(all);
  }

  Canvas& canvas;
  double strength;
  double sign;
  Interpolation interpolation;
  std::uint32_t fill = 0;
  bool is_increasing = false;
};
using Operation = void (*)(const Turn&);

constexpr auto kRandOperations = std::to_array<Operation>({
    [](const Turn& t) { stretch_levels(t.canvas); },
    [](const Turn& t) { equalize(t.canvas); },
    [](const Turn& t) { solarize(t.canvas, 0); },
    [](const Turn& t) { t.rotate(t.up_to(30)); },
    [](const Turn& t) { posterize(t.canvas, t.kept_of(4)); },
    [](const Turn& t) { solarize(t.canvas, t.kept_of(256)); },
    [](const Turn& t) { brighten_shadows(t.canvas, std::min(128.0, t.whole_up_to(110))); },
    [](const Turn& t) { adjust_saturation(t.canvas, t.factor()); },
    [](const Turn& t) { adjust_contrast(t.canvas, t.factor()); },
    [](const Turn& t) { adjust_brightness(t.canvas, t.factor()); },
    [](const Turn& t) { adjust_sharpness(t.canvas, t.factor()); },
    [](const Turn& t) { t.move({.x_by_y = t.up_to(0.3)}); },
    [](const Turn& t) { t.move({.y_by_x = t.up_to(0.3)}); },
    [](const Turn& t) { t.move({.x_shift = t.up_to(0.45) * t.width()}); },
    [](const Turn& t) { t.move({.y_shift = t.up_to(0.45) * t.height()}); },
});

constexpr auto kTrivialOperations = std::to_array<Operation>({
    [](const Turn& /*identity*/) {},
    [](const Turn& t) { t.move({.x_by_y = t.up_to(0.99)}); },
    [](const Turn& t) { t.move({.y_by_x = t.up_to(0.99)}); },
    [](const Turn& t) { t.move({.x_shift = std::trunc(t.up_to(32))}); },
    [](const Turn& t) { t.move({.y_shift = std::trunc(t.up_to(32))}); },
    [](const Turn& t) { t.rotate(t.up_to(135)); },
    [](const Turn& t) { adjust_brightness(t.canvas, 1 + t.up_to(0.99)); },
    [](const Turn& t) { adjust_saturation(t.canvas, 1 + t.up_to(0.99)); },
    [](const Turn& t) { adjust_contrast(t.canvas, 1 + t.up_to(0.99)); },
    [](const Turn& t) { adjust_sharpness(t.canvas, 1 + t.up_to(0.99)); },
    [](const Turn& t) { posterize(t.canvas, 8 - std::round(6 * t.strength)); },
    [](const Turn& t) { solarize(t.canvas, 255 - std::round(510 * t.strength) / 2); },
    [](const Turn& t) { stretch_levels(t.canvas); },
    [](const Turn& t) { equalize(t.canvas); },
});

Operation any_of(std::span<const Operation> operations, Dice& dice) {
  return operations[dice.below(static_cast<std::uint32_t>(operations.size()))];
}

}  // namespace

void rand_augment(Canvas& canvas, Dice& dice, const AugmentChoice& choice,
                  Interpolation interpolation, std::uint32_t fill) {
  for (std::uint32_t layer = 0; layer < choice.layers; ++layer) {
    const Operation operation = any_of(kRandOperations, dice);
    if (!dice.has_chance(choice.chance)) continue;
    const double magnitude = choice.deviation > 100
                                 ? dice.between(0, choice.magnitude)
                                 : choice.magnitude + choice.deviation * dice.normal();
    operation({canvas, std::clamp(magnitude, 0.0, choice.most_magnitude) / 10, dice.either_sign(1),
               interpolation, fill, choice.is_increasing});
  }
}

void trivial_augment(Canvas& canvas, Dice& dice, Interpolation interpolation) {
  constexpr std::uint32_t kSteps = 30;
  const Operation operation = any_of(kTrivialOperations, dice);
  operation({canvas, dice.below(kSteps + 1) / double{kSteps}, dice.either_sign(1), interpolation});
}

void jitter(Canvas& canvas, Dice& dice, const JitterChoice& choice) {
  constexpr std::array kAdjustments{adjust_brightness, adjust_contrast, adjust_saturation};
  std::array<std::size_t, 4> order{0, 1, 2, 3};
  for (std::uint32_t left = 4; left > 0; --left) {
    std::swap(order.at(dice.below(left)), order.at(left - 1));
    const std::size_t next = order.at(left - 1);
    const double strength = choice.strengths.at(next);
    if (strength == 0) continue;
    next < kAdjustments.size()
        ? kAdjustments.at(next)(canvas, dice.between(std::max(0.0, 1 - strength), 1 + strength))
        : turn_hue(canvas, dice.between(-strength, strength));
  }
}

}  // namespace forebay
