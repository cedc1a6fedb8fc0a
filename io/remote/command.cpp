#include "io/remote/command.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "base/units.hpp"
#include "forebay/error.hpp"

namespace forebay::remote {
namespace {

constexpr int kLongestCommandSeconds = 60;

// Not wordexp(), which refuses or expands what AWS's tools pass on as it is.
std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char open_quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    const bool was_in_word =
        std::exchange(is_in_word, open_quote != 0 || (letter != ' ' && letter != '\t'));
    if (!is_in_word) continue;
    if (!was_in_word) words.emplace_back();
    const bool escapes = letter == '\\' && at + 1 < line.size() && open_quote != '\'' &&
                         (open_quote == 0 || line[at + 1] == '"' || line[at + 1] == '\\');
    if (open_quote == 0 ? letter == '"' || letter == '\'' : letter == open_quote) {
      open_quote = open_quote == 0 ? letter : '\0';
    } else {
      words.back() += escapes ? line[++at] : letter;
    }
  }
  return words;
}

void append_pointers(const std::vector<std::string>& texts, std::vector<char*>& pointers) {
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
}

}  // namespace

Command::Command(std::string_view line, Errors errors)
    : words_(split_words(line)), errors_(errors) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry)
    environment_.emplace_back(*entry);
  std::error_code gone;
  directory_ = std::filesystem::current_path(gone);
}

pid_t Command::start(const UniqueFd& output) const {
  // The shell only changes directory, and searches the saved PATH.
  const std::vector<std::string> shell{"/bin/sh", "-c", R"(cd "$1" 2>&-; shift; exec "$@")", "sh",
                                       directory_};
  std::vector<char*> arguments;
  append_pointers(shell, arguments);
  append_pointers(words_, arguments);
  arguments.push_back(nullptr);
  std::vector<char*> variables;
  append_pointers(environment_, variables);
  variables.push_back(nullptr);

  posix_spawn_file_actions_t actions{};
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (errors_ == Errors::hidden)
    ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  // An empty mask, so that Ctrl-C reaches it though the calling thread blocks signals.
  posix_spawnattr_t attributes{};
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int code = ::posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(),
                                 variables.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (code != 0) throw Error("cannot be started: " + errno_text(code));
  return child;
}

std::string Command::output() const {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot be started: " + errno_text());
  const UniqueFd input(ends[0]);
  const pid_t child = start(UniqueFd(ends[1]));

  std::string output;
  std::array<char, kPageBytes> page{};
  pollfd watched{input.get(), POLLIN, 0};
  int status = 0;
  // Its end is not the pipe's, which an agent that it started, or a fork of ours, may hold open.
  bool has_ended = false;
  for (const auto began = Clock::now();
       output.size() < kMiB && seconds_since(began) < kLongestCommandSeconds;) {
    has_ended = has_ended || ::waitpid(child, &status, WNOHANG) != 0;
    const bool is_ready = ::poll(&watched, 1, has_ended ? 0 : 10) > 0;
    const ssize_t count = is_ready ? ::read(input.get(), page.data(), page.size()) : 0;
    if (count > 0) {
      output.append(page.data(), count);
    } else if (has_ended && status != 0) {
      throw Error(WIFEXITED(status) ? fmt::format("failed with status {}", WEXITSTATUS(status))
                                    : "was killed");
    } else if (has_ended) {
      return output;
    } else if (is_ready) {
      watched.fd = -1;  // At the pipe's end, poll() would not wait.
    }
  }
  if (!has_ended && ::kill(child, SIGKILL) == 0) ::waitpid(child, nullptr, 0);
  throw Error(fmt::format("did not end within {} s and 1 MiB of output", kLongestCommandSeconds));
}

}  // namespace forebay::remote
