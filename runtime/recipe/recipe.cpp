#include "runtime/recipe/recipe.hpp"

#include "runtime/recipe/colour.hpp"
#include "runtime/recipe/erase.hpp"
#include "runtime/recipe/policies.hpp"

namespace forebay {
namespace {

// Runs that are resumed depend on these numbers.
enum Purpose : std::uint8_t { kAugment, kJitter, kGrey, kBlur, kSolarize, kErase };

// As in timm, so that what surrounds a turned image becomes zeros once it is normalised.
std::uint32_t mean_pixel(const Options& options) {
  std::uint32_t pixel = 0;
  for (std::size_t channel = 0; channel < 3; ++channel) {
    const std::size_t place = options.channels == Channels::bgr ? 2 - channel : channel;
    const double mean = options.mean.empty() ? 0.5 : options.mean[place % options.mean.size()];
    pixel |= static_cast<std::uint32_t>(std::lrint(255 * std::max(mean, 0.0))) << 8 * channel;
  }
  return pixel;
}

Noise noise_for(const Options& options) {
  if (!options.mean.empty() || !options.std.empty()) return {0, 1};
  return options.dtype == ElementType::float32 ? Noise{0.5, 0.25} : Noise{128, 64};
}

}  // namespace

Recipe::Recipe(Options options) : options_(std::move(options)), erase_(options_.erase) {
  using Policy = AugmentChoice::Policy;
  const Interpolation interpolation = options_.interpolation;
  const AugmentChoice augment(options_.augment);
  const JitterChoice colours(options_.jitter);
  const BlurChoice blurs(options_.blur);
  const SolarizeChoice inverts(options_.solarize);
  steps_ = {
      {kAugment, augment.policy == Policy::random ? 1.0 : 0.0,
       [=, fill = mean_pixel(options_)](Canvas& canvas, Dice& dice) {
         rand_augment(canvas, dice, augment, interpolation, fill);
       }},
      {kAugment, augment.policy == Policy::trivial ? 1.0 : 0.0,
       [=](Canvas& canvas, Dice& dice) { trivial_augment(canvas, dice, interpolation); }},
      {kJitter, colours.chance, [=](Canvas& canvas, Dice& dice) { jitter(canvas, dice, colours); }},
      {kGrey, options_.grey, [](Canvas& canvas, Dice& /*dice*/) { adjust_saturation(canvas, 0); }},
      {kBlur, blurs.chance,
       [=](Canvas& canvas, Dice& dice) { blur(canvas, dice.between(blurs.least, blurs.most)); }},
      {kSolarize, inverts.chance,
       [=](Canvas& canvas, Dice& /*dice*/) { solarize(canvas, inverts.threshold); }},
  };
  std::erase_if(steps_, [](const Step& step) { return step.chance == 0; });
}

void Recipe::make(Canvas& canvas, std::size_t view, Dimensions size, const Dice& dice,
                  const RowTarget& target) const {
  if (is_plain()) {
    canvas.resampler.deliver(view, target, *canvas.kernels);
  } else {
    canvas.resampler.draw(view, canvas.picture, *canvas.kernels);
    for (const Step& step : steps_) {
      if (Dice own = dice.for_purpose(step.purpose); own.has_chance(step.chance))
        step.apply(canvas, own);
    }
    deliver(canvas.picture, target, *canvas.kernels);
  }
  if (Dice own = dice.for_purpose(kErase); own.has_chance(erase_.chance))
    erase(target, size, erase_.has_noise ? noise_for(options_) : Noise{}, own);
}

}  // namespace forebay
