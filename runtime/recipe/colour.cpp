#include "runtime/recipe/colour.hpp"

#include <numeric>

namespace forebay {
namespace {

using Levels = std::array<std::uint8_t, 256>;
using Counts = std::array<std::uint32_t, 256>;

constexpr int channel_of(std::uint32_t pixel, unsigned channel) {
  return static_cast<int>(pixel >> 8 * channel & 255U);
}

// `level_of` takes a channel's number.
template <class Level>
constexpr std::uint32_t pixel_of(Level level_of) {
  const auto clamped = [&](unsigned channel) {
    return static_cast<std::uint32_t>(std::min(std::max(level_of(channel), 0), 255)) << 8 * channel;
  };
  return clamped(0) | clamped(1) | clamped(2);
}

// Pillow rounds down.
constexpr int blend(int from, int to, float factor) {
  return static_cast<int>(static_cast<float>(from) + factor * static_cast<float>(to - from));
}

template <class Change>
void change_pixels(Canvas& canvas, Change change) {
  vectorised([&picture = canvas.picture, change] {
    for (std::uint32_t y = 0; y < picture.size().height; ++y) {
      const Change own = change;  // Or each store might have changed it.
      for (std::uint32_t& pixel : picture.row(y)) pixel = own(pixel);
    }
  });
}

template <class Change>
void change_levels(Canvas& canvas, Change change) {
  change_pixels(canvas, [change](std::uint32_t pixel) {
    return pixel_of([&](unsigned channel) { return change(channel_of(pixel, channel)); });
  });
}

// `levels_for` takes how often a channel has each level, and says what each becomes.
void remap_by_counts(Canvas& canvas, Levels (*levels_for)(const Counts&)) {
  const Picture& picture = canvas.picture;
  std::array<Counts, 3> counts{};
  for (std::uint32_t y = 0; y < picture.size().height; ++y) {
    for (const std::uint32_t pixel : picture.row(y)) {
      for (unsigned channel = 0; channel < 3; ++channel)
        ++counts[channel][channel_of(pixel, channel)];
    }
  }
  const std::array levels{levels_for(counts[0]), levels_for(counts[1]), levels_for(counts[2])};
  change_pixels(canvas, [&levels](std::uint32_t pixel) {
    return pixel_of(
        [&](unsigned channel) -> int { return levels[channel][channel_of(pixel, channel)]; });
  });
}

template <class Level>
Levels levels_of(Level level_of) {
  Levels levels{};
  for (int level = 0; level < 256; ++level)
    levels[level] = static_cast<std::uint8_t>(std::clamp(level_of(level), 0, 255));
  return levels;
}

// The lowest and the highest level that there is.
std::pair<int, int> range_of(const Counts& counts) {
  int lowest = 0;
  int highest = 255;
  while (counts[lowest] == 0) ++lowest;
  while (counts[highest] == 0) --highest;
  return {lowest, highest};
}

}  // namespace

void adjust_brightness(Canvas& canvas, double factor) {
  change_levels(canvas,
                [by = static_cast<float>(factor)](int level) { return blend(0, level, by); });
}

void adjust_contrast(Canvas& canvas, double factor) {
  const Picture& picture = canvas.picture;
  std::uint64_t sum = 0;
  vectorised([&] {
    for (std::uint32_t y = 0; y < picture.size().height; ++y) {
      std::uint32_t of_row = 0;
      for (const std::uint32_t pixel : picture.row(y)) of_row += grey_of(pixel);
      sum += of_row;
    }
  });
  const std::uint64_t count = std::uint64_t{picture.size().width} * picture.size().height;
  change_levels(canvas,
                [mean = static_cast<int>((sum + count / 2) / count),
                 by = static_cast<float>(factor)](int level) { return blend(mean, level, by); });
}

void adjust_saturation(Canvas& canvas, double factor) {
  change_pixels(canvas, [by = static_cast<float>(factor)](std::uint32_t pixel) {
    const int grey = grey_of(pixel);
    return pixel_of([&](unsigned channel) { return blend(grey, channel_of(pixel, channel), by); });
  });
}

void adjust_sharpness(Canvas& canvas, double factor) {
  const Picture& from = canvas.picture;
  const Picture& to = canvas.blank_spare();
  const std::uint32_t height = from.size().height;
  const std::size_t end = (from.size().width - 1) * Picture::kPixelBytes;
  // The border stays.
  std::copy_n(from.at(0, 0), from.row_bytes() * height, to.at(0, 0));
  vectorised([&from, &to, height, end, by = static_cast<float>(factor)] {
    for (std::uint32_t y = 1; y + 1 < height; ++y) {
      const std::uint8_t* const above = from.at(0, y - 1);
      const std::uint8_t* const own = from.at(0, y);
      const std::uint8_t* const below = from.at(0, y + 1);
      std::uint8_t* __restrict const row = to.at(0, y);
      const auto column = [=](std::size_t x) { return above[x] + own[x] + below[x]; };
      const float own_factor = by;
      for (std::size_t x = Picture::kPixelBytes, stop = end; x < stop; ++x) {
        const int sum = column(x - Picture::kPixelBytes) + column(x) +
                        column(x + Picture::kPixelBytes) + 4 * own[x];
        row[x] = static_cast<std::uint8_t>(
            std::min(std::max(blend((sum + 6) / 13, own[x], own_factor), 0), 255));
      }
    }
  });
  canvas.swap();
}

// A hue is counted in 256ths of a sixth of the wheel, times the pixel's chroma. That needs no
// division.
void turn_hue(Canvas& canvas, double share) {
  constexpr int kSixth = 256;
  // torchvision turns by whole 255ths.
  const auto turn =
      static_cast<int>(std::lround((std::trunc(share * 255) / 255 + 1) * 6 * kSixth)) %
      (6 * kSixth);
  change_pixels(canvas, [turn](std::uint32_t pixel) {
    const int red = channel_of(pixel, 0);
    const int green = channel_of(pixel, 1);
    const int blue = channel_of(pixel, 2);
    const int value = std::max(red, std::max(green, blue));
    const int chroma = value - std::min(red, std::min(green, blue));
    const int sixth = chroma * kSixth;
    const auto wrapped = [&](int hue) { return hue >= 6 * sixth ? hue - 6 * sixth : hue; };
    const int if_not_red = value == green ? 2 * chroma + blue - red : 4 * chroma + red - green;
    const int if_red = green - blue + (green < blue ? 6 * chroma : 0);
    const int hue = wrapped((value == red ? if_red : if_not_red) * kSixth + turn * chroma);
    return pixel_of([&](unsigned channel) {
      const int own = wrapped(hue + (5 - 2 * static_cast<int>(channel)) * sixth);
      return value -
             ((std::min(std::max(std::min(own, 4 * sixth - own), 0), sixth) + kSixth / 2) >> 8);
    });
  });
}

void blur(Canvas& canvas, double deviation) {
  canvas.resampler.blur(canvas.picture, deviation, canvas.spare, *canvas.kernels);
  canvas.swap();
}

void solarize(Canvas& canvas, double threshold) {
  change_levels(canvas, [least = static_cast<int>(std::ceil(threshold))](int level) {
    return level < least ? level : 255 - level;
  });
}

void brighten_shadows(Canvas& canvas, double levels) {
  change_levels(canvas, [more = static_cast<int>(levels)](int level) {
    return level < 128 ? level + more : level;
  });
}

void posterize(Canvas& canvas, double kept_bits) {
  const std::uint32_t kept = 0xFF00U >> std::clamp(static_cast<int>(kept_bits), 0, 8) & 255U;
  change_pixels(canvas, [kept](std::uint32_t pixel) { return pixel & kept * 0x010101; });
}

void stretch_levels(Canvas& canvas) {
  remap_by_counts(canvas, [](const Counts& counts) {
    const std::pair range = range_of(counts);
    if (range.first == range.second) return levels_of(std::identity());
    const double scale = 255.0 / (range.second - range.first);
    return levels_of(
        [&](int level) { return static_cast<int>(level * scale - range.first * scale); });
  });
}

void equalize(Canvas& canvas) {
  remap_by_counts(canvas, [](const Counts& counts) {
    const std::uint32_t step =
        (std::reduce(counts.begin(), counts.end()) - counts[range_of(counts).second]) / 255;
    if (step == 0) return levels_of(std::identity());
    std::uint32_t below = step / 2;
    return levels_of([&](int level) {
      return static_cast<int>(std::exchange(below, below + counts[level]) / step);
    });
  });
}

}  // namespace forebay
