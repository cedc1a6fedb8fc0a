#pragma once

#include "base/options/recipe.hpp"
#include "runtime/recipe/canvas.hpp"

// Each draws operations and their strengths at random, and applies them.
namespace forebay {

// timm's. `fill` is the pixel that a turned or shifted image is surrounded by.
void rand_augment(Canvas& canvas, Dice& dice, const AugmentChoice& choice,
                  Interpolation interpolation, std::uint32_t fill);
// torchvision's TrivialAugmentWide.
void trivial_augment(Canvas& canvas, Dice& dice, Interpolation interpolation);
// torchvision's ColorJitter.
void jitter(Canvas& canvas, Dice& dice, const JitterChoice& choice);

}  // namespace forebay
