#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/units.hpp"
#include "forebay/options.hpp"

namespace forebay {

inline constexpr std::uint64_t kDefaultCacheBytes = 16 * kGiB;

// One option, as every front end offers it.
struct OptionSpec {
  std::string_view name;   // With dashes.
  std::string_view value;  // Its placeholder in help; empty for a switch.
  std::string_view help;
  void (*assign)(Options& options, std::string_view text);
};

std::span<const OptionSpec> option_table();

// "FOREBAY_CACHE_SIZE" for "cache-size".
std::string variable_name(std::string_view option);

// Throws OptionError for a value out of range.
void validate(const Options& options);

// The GPU that `device` names, or nullopt for "cpu". Throws OptionError.
std::optional<int> gpu_number(std::string_view device);

std::string_view name_of(Order order);
std::string_view name_of(Strategy strategy);

// A whole number from 0 to `most`. Throws OptionError.
std::uint64_t parse_count(std::string_view text, std::uint64_t most);

inline std::uint64_t stated_cache_bytes(const Options& options) {
  return options.cache_size.value_or(kDefaultCacheBytes).bytes;
}

}  // namespace forebay
