#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace forebay {

// The parameters of an emulated NVRAM device. Rates are in bytes a second.
struct NvramProfile {
  // "NAME:FIGURE=VALUE:...", where each part may be left out. Throws OptionError.
  static NvramProfile parse(std::string_view text);

  // Interpolates linearly between the rates for 1, 8 and 24 writers; constant above 24.
  [[nodiscard]] double write_rate_with(unsigned writers) const;
  [[nodiscard]] std::string describe() const;

  std::string_view name;
  double read_rate;
  double thread_read_rate;
  double write_rate;
  double write_rate_8;
  double write_rate_24;
  double latency_seconds;
  std::uint64_t granule_bytes;
  std::optional<std::uint64_t> power_cut_bytes{};  // The power fails once so much is written.
};

}  // namespace forebay
