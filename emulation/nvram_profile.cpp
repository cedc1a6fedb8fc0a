#include "emulation/nvram_profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "base/options/table.hpp"

namespace forebay {
namespace {

using Text = std::string_view;

// docs/emulation.md gives the sources of these figures.
constexpr auto kNvramProfiles = std::to_array<NvramProfile>({
    {"optane", 6.5e9, 2.9e9, 2.2e9, 1.5e9, 0.8e9, 305e-9, 256},
    {"optane-x6", 37.6e9, 2.9e9, 12.5e9, 11e9, 7.5e9, 305e-9, 256},
    {"cxl", 36e9, 5e9, 36e9, 36e9, 36e9, 275e-9, 64},
});

struct Figure {
  Text name;
  void (*assign)(NvramProfile& profile, Text value);
};

// Applied in this order, so that `write` scales only the figures that are not given.
constexpr auto kFigures = std::to_array<Figure>({
    {"read", [](NvramProfile& p, Text value) { p.read_rate = parse_rate(value); }},
    {"thread-read", [](NvramProfile& p, Text value) { p.thread_read_rate = parse_rate(value); }},
    {"write",
     [](NvramProfile& p, Text value) {
       const double before = std::exchange(p.write_rate, parse_rate(value));
       p.write_rate_8 *= p.write_rate / before;
       p.write_rate_24 *= p.write_rate / before;
     }},
    {"write-8", [](NvramProfile& p, Text value) { p.write_rate_8 = parse_rate(value); }},
    {"write-24", [](NvramProfile& p, Text value) { p.write_rate_24 = parse_rate(value); }},
    {"latency-ns",
     [](NvramProfile& p, Text value) {
       p.latency_seconds = parse_duration(value, "nanoseconds") / 1e9;
     }},
    {"granularity",
     [](NvramProfile& p, Text value) {
       p.granule_bytes = parse_size(value);
       if (!std::has_single_bit(p.granule_bytes) || p.granule_bytes > kPageBytes)
         throw OptionError(fmt::format("'{}' is not a power of two up to 4K", value));
     }},
    {"power-cut", [](NvramProfile& p, Text value) { p.power_cut_bytes = parse_size(value); }},
});

}  // namespace

NvramProfile NvramProfile::parse(std::string_view text) {
  NvramProfile profile = kNvramProfiles.front();
  std::map<const Figure*, Text> overrides;
  for (bool is_first = true; !text.empty(); is_first = false) {
    const Text part = text.substr(0, text.find_first_of(":,"));
    text.remove_prefix(std::min(text.size(), part.size() + 1));
    const std::size_t sign = part.find('=');
    if (sign != Text::npos) {
      overrides[&find_named(kFigures, part.substr(0, sign))] = part.substr(sign + 1);
    } else if (is_first) {
      profile = find_named(kNvramProfiles, part);
    } else {
      throw OptionError(
          fmt::format("'{}' is not a figure and its value, as in emulated:optane:write=1GB", part));
    }
  }
  for (const auto& given : overrides)
    with_option_name(given.first->name, [&] { given.first->assign(profile, given.second); });
  profile.thread_read_rate = std::min(profile.thread_read_rate, profile.read_rate);
  return profile;
}

double NvramProfile::write_rate_with(unsigned writers) const {
  const double count = std::clamp(writers, 1U, 24U);
  return count <= 8 ? std::lerp(write_rate, write_rate_8, (count - 1) / 7)
                    : std::lerp(write_rate_8, write_rate_24, (count - 8) / 16);
}

std::string NvramProfile::describe() const {
  return fmt::format("emulated {}: reads {} ({} a thread, {:g} ns), writes {}", name,
                     format_rate(read_rate), format_rate(thread_read_rate), latency_seconds * 1e9,
                     format_rate(write_rate));
}

}  // namespace forebay
