#pragma once

#include "forebay/options.hpp"

// The parsed forms of the options that augment images. All throw OptionError.
namespace forebay {

struct AugmentChoice {
  enum class Policy { none, trivial, random };

  explicit AugmentChoice(std::string_view text);

  Policy policy = Policy::none;
  // Of RandAugment, with timm's defaults.
  double magnitude = 10;
  double deviation = 0;  // Past 100, the magnitude is uniform from 0 up.
  double most_magnitude = 10;
  std::uint32_t layers = 2;
  double chance = 0.5;
  bool is_increasing = false;  // Whether every operation grows stronger with the magnitude.
};

struct JitterChoice {
  explicit JitterChoice(std::vector<double> values);

  std::array<double, 4> strengths{};  // Brightness, contrast, saturation and hue.
  double chance = 0;
};

struct BlurChoice {
  explicit BlurChoice(const std::vector<double>& values);

  double chance = 0;
  double least = 0.1;
  double most = 2;
};

struct SolarizeChoice {
  explicit SolarizeChoice(const std::vector<double>& values);

  double chance = 0;
  double threshold = 128;
};

struct EraseChoice {
  explicit EraseChoice(std::string_view text);

  double chance = 0;
  bool has_noise = false;
};

// Applies one group of `views`, such as "count=8 image-size=96", and returns its count.
std::uint64_t apply_view_settings(std::string_view group, Options& options);

// For the options of one view.
void validate_recipe(const Options& options);

}  // namespace forebay
