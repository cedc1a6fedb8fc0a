#pragma once

#include <functional>

#include "base/options/recipe.hpp"
#include "runtime/recipe/canvas.hpp"

namespace forebay {

// How one view of an image is made: a crop, a short list of steps, and erasing. Thread-safe.
class Recipe {
 public:
  // `options` are the view's own.
  explicit Recipe(Options options);

  [[nodiscard]] const Options& options() const { return options_; }
  // Whether it is only a crop, which needs no canvas and can keep 16 bits.
  [[nodiscard]] bool is_plain() const { return steps_.empty() && !options_.pad; }
  [[nodiscard]] bool erases() const { return erase_.chance > 0; }

  // Makes the view with this number, which the canvas's resampler has read. `dice` are those that
  // chose its crop.
  void make(Canvas& canvas, std::size_t view, Dimensions size, const Dice& dice,
            const RowTarget& target) const;

 private:
  struct Step {
    std::uint32_t purpose;  // Of its dice.
    double chance;
    std::function<void(Canvas&, Dice&)> apply;
  };

  Options options_;
  std::vector<Step> steps_;
  EraseChoice erase_;
};

}  // namespace forebay
