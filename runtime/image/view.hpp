#pragma once

#include "forebay/options.hpp"
#include "runtime/image/dice.hpp"
#include "runtime/image/reader.hpp"

namespace forebay {

// One axis of what is taken from an image, in its pixels.
struct Stretch {
  double start;
  double length;
  std::uint32_t first_usable;  // The filter looks at no pixel outside these.
  std::uint32_t end_usable;
  std::uint32_t delivered;   // How many pixels it becomes.
  std::uint32_t before = 0;  // Pixels of padding around those, until they are mirrored.
  std::uint32_t after = 0;
  bool is_mirrored = false;

  [[nodiscard]] std::uint32_t size() const { return before + delivered + after; }
  // The padding that comes first once it is mirrored.
  [[nodiscard]] std::uint32_t margin() const { return is_mirrored ? after : before; }
  [[nodiscard]] double step() const { return length / delivered; }
  // The image's pixel under the centre of a delivered one, until they are mirrored.
  [[nodiscard]] std::uint32_t under(std::uint32_t pixel) const {
    constexpr double kTie = 1e-7;  // So that rounding does not choose between two.
    return std::min(static_cast<std::uint32_t>(start + (pixel + 0.5) * length / delivered + kTie),
                    end_usable - 1);
  }
  // Whether its pixels are delivered just as they are.
  [[nodiscard]] bool is_copied() const {
    return length == delivered && start == static_cast<std::uint32_t>(start) && !is_mirrored;
  }
  // The same, in the image made smaller by `factor`.
  [[nodiscard]] Stretch shrunk(std::uint32_t factor) const;
};

struct View {
  static View whole(Dimensions image, Dimensions size,
                    Interpolation interpolation = Interpolation::bilinear);

  [[nodiscard]] Dimensions size() const { return {across.size(), down.size()}; }

  Stretch across;
  Stretch down;
  Interpolation interpolation = Interpolation::bilinear;
};

// The crop and the flip that the options ask for, by torchvision's rules.
View choose_view(const Options& options, Dimensions image, Dice dice);

}  // namespace forebay
