#include "base/options/recipe.hpp"

#include <fmt/format.h>

#include "base/options/image.hpp"
#include "base/options/table.hpp"

namespace forebay {
namespace {

double within(double value, double least, double most, std::string_view what) {
  if (value >= least && value <= most) return value;
  throw OptionError(
      fmt::format("{} is out of range for {}; use {} to {}", value, what, least, most));
}

double as_chance(double value) { return within(value, 0, 1, "a chance"); }

void require_count(std::size_t count, std::initializer_list<std::size_t> allowed,
                   const char* form) {
  if (count > 0 && std::ranges::count(allowed, count) == 0)
    throw OptionError(fmt::format("it has {} values; give {}", count, form));
}

template <auto kMember>
void unset(Options& options) {
  options.*kMember = Options().*kMember;
}

struct ViewSetting {
  std::string_view name;
  void (*unset)(Options&);
};

constexpr auto kViewSettings = std::to_array<ViewSetting>({
    {"image-size", unset<&Options::image_size>},
    {"crop", unset<&Options::crop>},
    {"resize", unset<&Options::resize>},
    {"crop-area", unset<&Options::crop_area>},
    {"crop-aspect", unset<&Options::crop_aspect>},
    {"flip", unset<&Options::flip>},
    {"pad", unset<&Options::pad>},
    {"interpolation", unset<&Options::interpolation>},
    {"augment", unset<&Options::augment>},
    {"jitter", unset<&Options::jitter>},
    {"grey", unset<&Options::grey>},
    {"blur", unset<&Options::blur>},
    {"solarize", unset<&Options::solarize>},
    {"erase", unset<&Options::erase>},
});

}  // namespace

AugmentChoice::AugmentChoice(std::string_view text) {
  if (text.empty() || text == "trivial") {
    policy = text.empty() ? Policy::none : Policy::trivial;
    return;
  }
  policy = Policy::random;
  const auto refuse = [whole = quote(text)] {
    return OptionError(whole +
                       " is no policy; give trivial, or rand with any of -m9, -n2, -p0.5, "
                       "-mstd0.5, -mmax15 and -inc1");
  };
  if (take_until(text, '-') != "rand") throw refuse();
  while (!text.empty()) {
    const std::string_view part = take_until(text, '-');
    const std::string_view key = part.substr(0, part.find_first_of("0123456789"));
    if (key == part || !is_one_of(key, {"m", "n", "p", "mstd", "mmax", "inc"})) throw refuse();
    const std::string_view digits = part.substr(key.size());
    const double value = parse_real(digits);
    if (key == "m") magnitude = within(value, 0, 100, "m");
    if (key == "n") layers = static_cast<std::uint32_t>(parse_count(digits, 100));
    if (key == "p") chance = as_chance(value);
    if (key == "mstd") deviation = value;
    if (key == "mmax") most_magnitude = within(value, 1, 100, "mmax");
    if (key == "inc") is_increasing = value != 0;
  }
}

JitterChoice::JitterChoice(std::vector<double> values) {
  require_count(values.size(), {1, 3, 4, 5},
                "one strength; or brightness, contrast and saturation, then any hue and chance");
  if (values.empty()) return;
  if (values.size() == 1) values = {values[0], values[0], values[0]};
  chance = values.size() == 5 ? as_chance(values[4]) : 1;
  for (std::size_t place = 0; place < std::min(values.size(), strengths.size()); ++place) {
    strengths.at(place) = place < 3 ? within(values[place], 0, 10, "a strength")
                                    : within(values[place], 0, 0.5, "hue");
  }
}

BlurChoice::BlurChoice(const std::vector<double>& values) {
  require_count(values.size(), {1, 3}, "a chance, and then any two bounds in pixels");
  if (!values.empty()) chance = as_chance(values[0]);
  if (values.size() < 3) return;
  least = within(values[1], 0.01, 32, "a blur");
  most = within(values[2], least, 32, "its upper bound");
}

SolarizeChoice::SolarizeChoice(const std::vector<double>& values) {
  require_count(values.size(), {1, 2}, "a chance, and then any threshold");
  if (!values.empty()) chance = as_chance(values[0]);
  if (values.size() == 2) threshold = within(values[1], 0, 256, "a threshold");
}

EraseChoice::EraseChoice(std::string_view text) {
  if (text.empty()) return;
  chance = as_chance(parse_real(take_until(text, ',')));
  has_noise = trimmed(text) == "noise";
  if (!is_one_of(trimmed(text), {"", "zero", "noise"}))
    throw OptionError(quote(text) + " is not one of zero, noise");
}

std::uint64_t apply_view_settings(std::string_view group, Options& options) {
  std::uint64_t count = 1;
  while (!(group = trimmed(group)).empty()) {
    std::string_view value = take_until(group, ' ');
    std::string name(value.find('=') == std::string_view::npos ? "count" : take_until(value, '='));
    std::ranges::replace(name, '_', '-');
    const auto* const setting = std::ranges::find(kViewSettings, name, &ViewSetting::name);
    if (name == "count") {
      count = parse_count(value, ~std::uint32_t{0});
    } else if (setting != kViewSettings.end()) {
      value.empty() ? setting->unset(options) : options.set(name, value);
    } else {
      std::string names = "count";
      for (const ViewSetting& each : kViewSettings) names += fmt::format(", {}", each.name);
      throw OptionError(fmt::format("a view has no {}; it has {}", quote(name), names));
    }
  }
  return count;
}

void validate_recipe(const Options& options) {
  with_option_name("augment", [&] { return AugmentChoice(options.augment); });
  with_option_name("jitter", [&] { return JitterChoice(options.jitter); });
  with_option_name("grey", [&] { return as_chance(options.grey); });
  with_option_name("blur", [&] { return BlurChoice(options.blur); });
  with_option_name("solarize", [&] { return SolarizeChoice(options.solarize); });
  with_option_name("erase", [&] { return EraseChoice(options.erase); });
  if (!options.augment.empty() &&
      (!options.masks.empty() || std::ranges::count(items_of(options.fields), kCropField) > 0)) {
    throw OptionError(
        "augment: it turns and shifts the image, which masks and the crop's rectangle would not "
        "follow; use `jitter`, `grey` and `blur`");
  }
}

}  // namespace forebay
