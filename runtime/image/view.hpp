#pragma once

#include "forebay/options.hpp"
#include "runtime/image/reader.hpp"

namespace forebay {

// One axis of what is taken from an image, in its pixels.
struct Stretch {
  double start;
  double length;
  std::uint32_t first_usable;  // The filter looks at no pixel outside these.
  std::uint32_t end_usable;
  std::uint32_t delivered;  // How many pixels it becomes.
  bool is_mirrored = false;

  // Whether its pixels are delivered just as they are.
  [[nodiscard]] bool is_copied() const {
    return length == delivered && start == static_cast<std::uint32_t>(start) && !is_mirrored;
  }
  // The same, in the image made smaller by `factor`.
  [[nodiscard]] Stretch shrunk(std::uint32_t factor) const;
};

struct View {
  Stretch across;
  Stretch down;
};

// The crop and the flip that the options ask for, by torchvision's rules. `seed` makes every random
// choice.
View choose_view(const Options& options, Dimensions image, std::uint64_t seed);

}  // namespace forebay
