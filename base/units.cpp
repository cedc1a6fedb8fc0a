#include "base/units.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/text.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

// Leaves room to add sizes up without overflow.
constexpr double kLargestSize = 0x1p60;

std::optional<double> unit_bytes(std::string_view unit) {
  const std::string lower = lower_case(unit);
  if (lower.empty() || lower == "b") return 1;
  double binary = 1;
  double decimal = 1;
  for (const std::string prefix : {"k", "m", "g", "t", "p"}) {
    binary *= 1024;
    decimal *= 1000;
    if (lower == prefix || lower == prefix + "ib") return binary;
    if (lower == prefix + "b") return decimal;
  }
  return std::nullopt;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  std::string_view suffix(parsed.ptr, end);
  if (suffix.starts_with(' ')) suffix.remove_prefix(1);
  const std::optional<double> unit = unit_bytes(suffix);
  if (parsed.ec != std::errc{} || !unit || !(number >= 0) ||
      (*unit == 1 && number != std::floor(number))) {
    throw OptionError(
        fmt::format("{} is not a size; write it like 4096, 512K, 1.5G or 150MB", quote(text)));
  }
  if (number * *unit > kLargestSize) {
    throw OptionError(fmt::format("{} is too large; the limit is 1024P", quote(text)));
  }
  return static_cast<std::uint64_t>(std::round(number * *unit));
}

double parse_rate(std::string_view text) {
  if (text.ends_with("/s")) text.remove_suffix(2);
  const std::uint64_t bytes = parse_size(text);
  // "150" surely meant megabytes, and would look like a hang.
  if (bytes < 100'000)
    throw OptionError(
        fmt::format("{} is below 100KB a second; give a unit, as in 150MB", quote(text)));
  return static_cast<double>(bytes);
}

double parse_duration(std::string_view text, std::string_view unit) {
  double count = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, count);
  if (parsed.ec != std::errc{} || parsed.ptr != end || !(count >= 0 && count <= 1e7))
    throw OptionError(fmt::format("{} is not a number of {}, such as 8 or 0.5", quote(text), unit));
  return count;
}

std::string format_rate(double bytes_per_second) {
  const auto [unit, name] = bytes_per_second < 1e10 ? std::pair(1e6, "MB") : std::pair(1e9, "GB");
  return fmt::format("{:.1f} {}/s", bytes_per_second / unit, name);
}

std::string format_utc(std::time_t time, const char* format) {
  std::tm parts{};
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, ::gmtime_r(&time, &parts))};
}

std::string format_share(double part, double whole) {
  return fmt::format("{:.0f}%", whole > 0 ? 100 * part / whole : 0);
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < kKiB) return fmt::format("{} B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  return fmt::format("{:.4g} {}", value, kUnits[unit]);
}

std::string format_exact_size(std::uint64_t bytes) {
  if (bytes % kMiB == 0) return fmt::format("{}M", bytes / kMiB);
  if (bytes % kKiB == 0) return fmt::format("{}K", bytes / kKiB);
  return std::to_string(bytes);
}

std::string format_option_size(std::uint64_t bytes) {
  if (bytes < 10 * kMiB) return fmt::format("{}K", divide_up(bytes, kKiB));
  if (bytes < 10 * kGiB) return fmt::format("{}M", divide_up(bytes, kMiB));
  return fmt::format("{}G", divide_up(bytes, kGiB));
}

}  // namespace forebay
