#include "frontends/cli/common/arguments.hpp"

#include <fmt/format.h>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <iostream>

#include "base/options/table.hpp"
#include "base/posix.hpp"
#include "forebay/error.hpp"

namespace forebay::cli {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpColumns = 100;

void declare(po::options_description& group, const std::string& name, const std::string& value,
             const std::string& help) {
  if (value.empty()) {
    group.add_options()(name.c_str(), help.c_str());
  } else {
    group.add_options()(name.c_str(), po::value<std::string>()->value_name(value), help.c_str());
  }
}

po::options_description describe(const Command& command) {
  po::options_description own("Options", kHelpColumns);
  for (const Flag& flag : command.flags) declare(own, flag.name, flag.value, flag.help);
  declare(own, "help,h", "", "show this text");
  if (!command.takes_loader_options) return own;

  po::options_description loader("Loader options (also as variables: FOREBAY_CACHE_SIZE=64G)",
                                 kHelpColumns);
  for (const OptionSpec& spec : option_table()) {
    declare(loader, std::string(spec.name), std::string(spec.value), std::string(spec.help));
  }
  return own.add(loader);
}

// Suggests the flag that was meant, also for one with a single dash, as Caffe's have.
std::string suggest_flag(const po::options_description& known, std::span<const std::string> words) {
  std::vector<std::string> names;
  for (const auto& option : known.options()) names.push_back(option->long_name());
  for (const std::string_view word : words) {
    const std::string_view flag = word.substr(0, word.find('='));
    if (!flag.starts_with('-') || flag == "-h") continue;
    if (flag.starts_with("--") && std::ranges::count(names, flag.substr(2)) > 0) continue;
    const std::string guess = did_you_mean(trimmed(flag, "-"), names, "--");
    if (!guess.empty()) return fmt::format("there is no flag {}; {}", quote(flag), guess);
  }
  return "";
}

bool takes_path(const Command& command, const std::string& name) {
  return std::ranges::any_of(command.flags, [&](const Flag& flag) {
    return flag.name == name && is_one_of(flag.value, {"FILE", "DIR", "PATH"});
  });
}

std::string usage_of(const Command& command) {
  if (command.takes_command_line)
    return fmt::format("forebay {} --data PATH [options] -- COMMAND...", command.name);
  return fmt::format("forebay {} {}{}[options]", command.name, fmt::join(command.operands, " "),
                     command.operands.empty() ? "" : " ");
}

void check_operands(const Command& command, std::span<const std::string> operands) {
  const std::size_t given = operands.size();
  if (given < command.operands.size() && *command.operands[given] != '[') {
    throw OptionError(
        fmt::format("{} is missing; usage: {}", command.operands[given], usage_of(command)));
  }
  if (given > command.operands.size()) {
    throw OptionError(fmt::format(
        "{} is one argument too many{}; usage: {}", quote(operands[command.operands.size()]),
        command.operands.empty() ? "" : " (put a pattern in quotes, or the shell expands it)",
        usage_of(command)));
  }
}

}  // namespace

std::optional<Arguments> Arguments::parse(const Command& command, std::vector<std::string> words) {
  const po::options_description description = describe(command);
  Arguments arguments;
  if (const auto divider = std::ranges::find(words, "--");
      command.takes_command_line && divider != words.end()) {
    arguments.command_line_.assign(divider + 1, words.end());
    words.erase(divider, words.end());
  }
  try {
    // No abbreviations: a later flag would make them ambiguous, and break scripts.
    const int style = po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
    for (const po::option& option :
         po::command_line_parser(words).options(description).style(style).run().options) {
      const std::string value = option.value.empty() ? "true" : option.value.front();
      if (option.position_key >= 0) {
        arguments.operands_.push_back(with_home(value));
      } else {
        arguments.values_[option.string_key].push_back(
            takes_path(command, option.string_key) ? with_home(value) : value);
      }
    }
  } catch (const po::error& error) {
    const bool lacks_divider = command.takes_command_line && arguments.command_line_.empty();
    const std::string guess = lacks_divider ? "" : suggest_flag(description, words);
    if (!guess.empty()) throw OptionError(guess);
    throw OptionError(fmt::format("{}; {}see `forebay {} --help`", error.what(),
                                  lacks_divider ? "put -- before the command, or " : "",
                                  command.name));
  }

  const std::string usage = usage_of(command);
  if (arguments.has("help")) {
    std::cout << fmt::format("Usage: {}\n\n{}\n{}\n\n", usage, command.summary, command.details)
              << description
              << "\nSizes: K, M, G, T and KiB... are binary; KB, MB, GB, TB are decimal.\n";
    return std::nullopt;
  }
  if (command.takes_command_line && arguments.command_line_.empty()) {
    throw OptionError(fmt::format("a command after -- is missing; usage: {}", usage));
  }
  // With weights, the operands are datasets. Without, several are more likely an unquoted pattern.
  if (std::vector<std::string>& names = arguments.operands_;
      arguments.has("weights") && command.operands.size() == 1 && names.size() > 1)
    names = {fmt::to_string(fmt::join(names, "\n"))};
  check_operands(command, arguments.operands_);
  return arguments;
}

std::vector<std::string> Arguments::named_options() const {
  std::vector<std::string> names;
  for (const OptionSpec& spec : option_table()) {
    if (has(std::string(spec.name))) names.emplace_back(spec.name);
  }
  return names;
}

Options Arguments::loader_options() const {
  Options options = Options::from_environment();
  for (const OptionSpec& spec : option_table()) {
    if (const auto value = text(std::string(spec.name))) options.set(spec.name, *value);
  }
  return options;
}

template <class Parse>
auto Arguments::parsed(const std::string& flag, Parse parse_value) const
    -> std::optional<decltype(parse_value(flag))> {
  if (!has(flag)) return std::nullopt;
  return with_option_name(flag, [&] { return parse_value(values_.at(flag).back()); });
}

std::vector<std::string> Arguments::all(const std::string& flag) const {
  return has(flag) ? values_.at(flag) : std::vector<std::string>();
}

std::optional<std::string> Arguments::text(const std::string& flag) const {
  return parsed(flag, [](const std::string& value) { return value; });
}

std::optional<std::uint64_t> Arguments::count(const std::string& flag) const {
  return parsed(flag, [](const std::string& value) { return parse_count(value, 1'000'000'000); });
}

std::optional<std::uint64_t> Arguments::size(const std::string& flag) const {
  return parsed(flag, parse_size);
}

std::optional<double> Arguments::rate(const std::string& flag) const {
  return parsed(flag, parse_rate);
}

std::optional<double> Arguments::seconds(const std::string& flag) const {
  return parsed(
      flag, [](const std::string& value) { return parse_duration(value, "milliseconds") / 1000; });
}

DiskProfile disk_profile_from(const Arguments& arguments, const std::string& prefix) {
  DiskProfile disk;
  if (const auto name = arguments.text(prefix + "profile"))
    disk = with_option_name(prefix + "profile", [&] { return DiskProfile::named(*name); });
  disk.rate = arguments.rate(prefix + "rate").value_or(disk.rate);
  if (const auto inner = arguments.rate(prefix + "inner-rate"))
    disk.slowdown = 1 - *inner / disk.rate;
  disk.seek_seconds = arguments.seconds(prefix + "seek-ms").value_or(disk.seek_seconds);
  disk.buffer_bytes = arguments.size(prefix + "buffer").value_or(disk.buffer_bytes);
  disk.latency_seconds = arguments.seconds(prefix + "latency-ms").value_or(disk.latency_seconds);
  disk.metadata_seconds = arguments.seconds(prefix + "metadata-ms").value_or(disk.metadata_seconds);
  disk.iops = arguments.count(prefix + "iops").value_or(disk.iops);
  return disk;
}

}  // namespace forebay::cli
