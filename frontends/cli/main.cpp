#include <fmt/core.h>

#include <cstdio>

#include "base/posix.hpp"
#include "forebay/error.hpp"
#include "frontends/cli/commands.hpp"
#include "io/remote/remote_store.hpp"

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
  const std::vector commands{info_command(),    plan_command(),   read_command(),
                             run_command(),     warm_command(),   cache_command(),
                             convert_command(), doctor_command(), emulate_disk_command()};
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
  for (const Command& command : commands) {
    if (command.name != words[0]) continue;
    if (const auto arguments = Arguments::parse(command, {words.begin() + 1, words.end()})) {
      command.run(*arguments);
    }
    return 0;
  }
  throw OptionError(fmt::format("there is no command '{}'; see `forebay --help`", words[0]));
}

// Any argument may be quoted in a complaint, whatever it was taken for.
std::string hiding_secrets(std::string message, const std::vector<std::string>& words) {
  for (std::string_view word : words) {
    if (word.starts_with("--")) word.remove_prefix(word.find('=') + 1);
    const std::string shown = without_secrets(word);
    for (std::size_t at = 0; shown != word && (at = message.find(word, at)) != std::string::npos;
         at += shown.size())
      message.replace(at, word.size(), shown);
  }
  return message;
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
    std::fprintf(stderr, "forebay: %s\n",
                 forebay::cli::hiding_secrets(error.what(), words).c_str());
    return dynamic_cast<const forebay::OptionError*>(&error) != nullptr ? 2 : 1;
  }
}
