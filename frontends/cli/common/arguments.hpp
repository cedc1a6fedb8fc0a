#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "emulation/disk_profile.hpp"
#include "forebay/options.hpp"

namespace forebay::cli {

class Arguments;

struct Flag {
  const char* name;
  const char* value;  // Its placeholder in help; empty for a switch.
  const char* help;
};

struct Command {
  std::string_view name;
  std::string_view summary;  // One line.
  std::string_view details;
  std::vector<const char*> operands;  // One in brackets may be left out.
  std::vector<Flag> flags;
  bool takes_loader_options;
  // Failures are exceptions; OptionError means bad usage.
  void (*run)(const Arguments& arguments);
  bool takes_command_line = false;  // Another program's, after "--".
};

// A command's parsed command line. Every method throws OptionError for a bad value.
class Arguments {
 public:
  // `words` follow the command's name. If they ask for help, prints it and returns nullopt.
  static std::optional<Arguments> parse(const Command& command, std::vector<std::string> words);

  [[nodiscard]] bool has_operand(std::size_t index) const { return index < operands_.size(); }
  [[nodiscard]] const std::string& operand(std::size_t index) const { return operands_[index]; }
  [[nodiscard]] const std::vector<std::string>& command_line() const { return command_line_; }
  // From the FOREBAY_* variables, and then the flags.
  [[nodiscard]] Options loader_options() const;
  // The names of the loader options that were given as flags.
  [[nodiscard]] std::vector<std::string> named_options() const;

  [[nodiscard]] bool has(const std::string& flag) const { return values_.contains(flag); }
  // Every value of a repeated flag. The methods below give only the last.
  [[nodiscard]] std::vector<std::string> all(const std::string& flag) const;
  [[nodiscard]] std::optional<std::string> text(const std::string& flag) const;
  [[nodiscard]] std::optional<std::uint64_t> count(const std::string& flag) const;
  [[nodiscard]] std::optional<std::uint64_t> size(const std::string& flag) const;
  // Of bytes a second, above 0.
  [[nodiscard]] std::optional<double> rate(const std::string& flag) const;
  // Given in milliseconds.
  [[nodiscard]] std::optional<double> seconds(const std::string& flag) const;

 private:
  template <class Parse>
  auto parsed(const std::string& flag, Parse parse_value) const
      -> std::optional<decltype(parse_value(flag))>;

  std::vector<std::string> operands_;
  std::vector<std::string> command_line_;
  std::map<std::string, std::vector<std::string>> values_;
};

// The disk that a command's flags describe: a profile, and figures that override it. The flags'
// names start with `prefix`. Throws OptionError.
DiskProfile disk_profile_from(const Arguments& arguments, const std::string& prefix);

}  // namespace forebay::cli
