#include <fmt/core.h>

#include <cstdio>

#include "base/posix.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "forebay/error.hpp"
#include "frontends/cli/common/commands.hpp"

namespace forebay::cli {
namespace {

void print_overview(std::FILE* out, const std::vector<Command>& commands) {
  fmt::print(out,
             "Forebay keeps a trainer fed when its data is larger than memory and lies on slow "
             "storage.\n\nUsage: forebay COMMAND [arguments]\n\n");
  for (const Command& command : commands)
    fmt::print(out, "  {:<14}{}\n", command.name, command.summary);
  fmt::print(out,
             "\n`forebay COMMAND --help` describes each; `forebay --version` prints the version.\n"
             "Exit status: 0, 1 for a failure, 2 for bad usage.\n");
}

int dispatch(const std::vector<std::string>& words) {
  const std::vector commands{
      info_command(), index_command(), plan_command(),    read_command(),   run_command(),
      warm_command(), cache_command(), convert_command(), doctor_command(), emulate_disk_command()};
  if (words.empty()) {
    print_overview(stderr, commands);
    return 2;
  }
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    print_overview(stdout, commands);
    return 0;
  }
  if (words[0] == "--version") {
    fmt::print("forebay {}\n", FOREBAY_VERSION);
    return 0;
  }
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (names.emplace_back(command.name) != words[0]) continue;
    if (const auto arguments = Arguments::parse(command, {words.begin() + 1, words.end()})) {
      command.run(*arguments);
    }
    return 0;
  }
  const std::string guess = did_you_mean(words[0], names);
  throw OptionError(fmt::format("there is no command {}; {}", quote(words[0]),
                                guess.empty() ? "see `forebay --help`" : guess));
}

}  // namespace
}  // namespace forebay::cli

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  try {
    const int status = forebay::cli::dispatch(words);
    if (std::fflush(stdout) != 0) {
      throw forebay::Error("cannot write to standard output: " + forebay::errno_text());
    }
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "forebay: %s\n", forebay::redacted(error.what()).c_str());
    return dynamic_cast<const forebay::OptionError*>(&error) != nullptr ? 2 : 1;
  }
}
