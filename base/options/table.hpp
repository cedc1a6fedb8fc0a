#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "base/units.hpp"
#include "forebay/error.hpp"
#include "forebay/options.hpp"

namespace forebay {

inline constexpr std::uint32_t kMostRunBlocks = 64;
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

// The options that change what a scan finds, as one text; empty for the defaults.
std::string reading_options(const Options& options);

// Whether the run goes on from a resume state of version 1. Such a run must get the same batches as
// before, so the dataset is parsed by the rules and guesses of the release that wrote the state.
inline bool reads_as_version_1(const Options& options) { return options.state_version == 1; }

// Throws OptionError for a value out of range.
void validate(const Options& options);

// The parsed `device` option.
struct DeviceChoice {
  // Throws OptionError.
  explicit DeviceChoice(std::string_view text);

  bool is_gpu;
  std::optional<int> number;  // If the user gave one.
};

// The parsed `tier` option.
struct TierChoice {
  enum class Kind { automatic, dax, file, numa, emulated };

  // Throws OptionError. The result points into `text`.
  explicit TierChoice(std::string_view text);

  Kind kind;
  std::optional<unsigned> node;  // For `numa`, if the user gave one.
  std::string_view profile;      // For `emulated`, with any overrides.
};

struct ClassWeight {
  std::optional<std::int64_t> label;  // Set in every item of a list, or in none.
  double weight = 1;
};
// Parses the `class-weights` option. Throws OptionError.
std::vector<ClassWeight> parse_class_weights(std::string_view text);

// Parses the `weights` option. Throws OptionError.
std::vector<double> parse_weights(std::string_view text);

// The parsed `subset` option.
struct SubsetChoice {
  // Throws OptionError.
  explicit SubsetChoice(std::string_view text);

  // Shares of the dataset, unless there are ids.
  double first = 0;
  double end = 1;
  std::vector<std::uint64_t> ids;
};

// Whether the user has asked for a tier, which is then used even where it may not help.
bool is_cache_stated(const Options& options);

std::string_view name_of(Order order);
std::string_view name_of(Strategy strategy);
std::string_view name_of(Crop crop);
std::string_view name_of(Channels channels);
std::string_view name_of(Interpolation interpolation);

// Runs `action`, and puts `name` before the message of an OptionError.
template <class Action>
auto with_option_name(std::string_view name, Action action) {
  try {
    return action();
  } catch (const OptionError& error) {
    throw OptionError(std::string(name) + ": " + error.what());
  }
}

// The item of `table` called `name`. Throws an OptionError that lists the valid names.
template <class Table>
const auto& find_named(const Table& table, std::string_view name) {
  std::string names;
  for (const auto& item : table) {
    if (item.name == name) return item;
    names += (names.empty() ? "" : ", ") + std::string(item.name);
  }
  throw OptionError(quote(name) + " is not one of " + names);
}

// A whole number from 0 to `most`. Throws OptionError.
std::uint64_t parse_count(std::string_view text, std::uint64_t most);

inline std::uint64_t stated_cache_bytes(const Options& options) {
  return options.cache_size.value_or(kDefaultCacheBytes).bytes;
}

// For a program that splits the data by itself, or not at all.
inline Options as_only_rank(Options options) {
  options.rank = 0;
  options.world_size = options.lanes = 1;
  return options;
}

}  // namespace forebay
