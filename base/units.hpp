#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>

namespace forebay {

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;
inline constexpr std::uint64_t kGiB = 1024 * kMiB;

// Reads, blocks and stored files are aligned to this, whatever the machine's page size.
inline constexpr std::uint64_t kPageBytes = 4 * kKiB;
// Blocks that are placed only once they are made are aligned to this, which is NVRAM's granule.
inline constexpr std::uint64_t kSampledAlignment = 256;
inline constexpr std::uint64_t kHugePageBytes = 2 * kMiB;

constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t unit) {
  return (value + unit - 1) / unit;
}
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit = kPageBytes) {
  return divide_up(value, unit) * unit;
}
constexpr std::uint64_t round_down(std::uint64_t value, std::uint64_t unit = kPageBytes) {
  return value / unit * unit;
}
// value * times / over, rounded down, without overflow on the way.
constexpr std::uint64_t scale(std::uint64_t value, std::uint64_t times, std::uint64_t over) {
  return static_cast<std::uint64_t>(__uint128_t{value} * times / over);
}
// Saturating subtraction: `have - spent`, or 0.
constexpr std::uint64_t left_after(std::uint64_t have, std::uint64_t spent) {
  return have > spent ? have - spent : 0;
}

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

inline Clock::duration duration_of(double seconds) {
  return std::chrono::round<Clock::duration>(std::chrono::duration<double>(seconds));
}

// The current time, on the clock of file timestamps.
inline std::int64_t wall_clock_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

// "4096", "64G", "1.5GiB", "150MB". Throws OptionError.
std::uint64_t parse_size(std::string_view text);

// Bytes a second: a size, with or without "/s". Throws OptionError.
double parse_rate(std::string_view text);

// A count of `unit`, such as milliseconds, from 0 to ten million. Throws OptionError.
double parse_duration(std::string_view text, std::string_view unit);

// Decimal, as disks are sold: "150.0 MB/s".
std::string format_rate(double bytes_per_second);

// By strftime: <fmt/chrono.h> needs a part of fmt that the shim's host plug-in lacks.
std::string format_utc(std::time_t time, const char* format);

// "25%".
std::string format_share(double part, double whole);

// For people: "1.5 GiB".
std::string format_size(std::uint64_t bytes);

// As an option takes it, to the byte: "16M", "80K", "5000".
std::string format_exact_size(std::uint64_t bytes);

// For a remedy: a round value of at least `bytes`, as an option takes it: "25M".
std::string format_option_size(std::uint64_t bytes);

}  // namespace forebay
