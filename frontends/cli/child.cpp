#include "frontends/cli/child.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "base/posix.hpp"
#include "forebay/error.hpp"

namespace forebay::cli {
namespace {

sigset_t set_of(int signal) {
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, signal);
  return only;
}

[[noreturn]] void become(std::vector<std::string>& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  ::execvp(words[0], words.data());
  const int cause = errno;
  fmt::print(stderr, "forebay: cannot run {}: {}; check the command after --\n", command[0],
             errno_text(cause));
  ::_exit(cause == ENOENT ? 127 : 126);
}

// A process in our group that nobody knows of. A signal that it gets too was sent to the whole
// group, by a terminal or a supervisor, so the command has it already; and a second Ctrl-C is not
// harmless.
class Witness {
 public:
  // The signals must be blocked.
  Witness() {
    std::array<int, 2> ends{-1, -1};
    ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    line_ = UniqueFd(ends[0]);
    const UniqueFd its_end(ends[1]);
    pid_ = ::fork();
    if (pid_ != 0) return;
    line_ = UniqueFd();
    // Renamed, or `pkill forebay` would look like a signal to the group.
    ::prctl(PR_SET_NAME, "signal-witness");
    std::ifstream arguments("/proc/self/cmdline");
    std::memset(program_invocation_name, 0,
                std::string(std::istreambuf_iterator<char>(arguments), {}).size());
    for (int signal = 0; ::read(its_end.get(), &signal, sizeof signal) > 0;) {
      const sigset_t only = set_of(signal);
      const timespec patience{0, 20'000'000};
      const bool got = ::sigtimedwait(&only, nullptr, &patience) == signal;
      ::send(its_end.get(), &got, sizeof got, MSG_NOSIGNAL);
    }
    ::_exit(0);
  }
  ~Witness() {
    if (pid_ > 0 && ::kill(pid_, SIGKILL) == 0) ::waitpid(pid_, nullptr, 0);
  }

  [[nodiscard]] bool also_got(int signal) const {
    bool got = false;
    return ::send(line_.get(), &signal, sizeof signal, MSG_NOSIGNAL) > 0 &&
           ::read(line_.get(), &got, sizeof got) > 0 && got;
  }

 private:
  UniqueFd line_;
  pid_t pid_;
};

}  // namespace

int run_to_end(std::vector<std::string> command) {
  // All but those of job control, which must stop this process too.
  sigset_t awaited;
  sigset_t before;
  ::sigfillset(&awaited);
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) ::sigdelset(&awaited, signal);
  ::sigprocmask(SIG_BLOCK, &awaited, &before);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);  // If ignored, there would be no status.

  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) throw Error(fmt::format("cannot start {}: {}", command[0], errno_text()));
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent) ::_exit(1);
    std::signal(SIGCHLD, on_child);
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    become(command);
  }

  const Witness witness;
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int signal = ::sigwaitinfo(&awaited, &info);
    if (signal <= 0 || signal == SIGCHLD) continue;
    const bool has_it = witness.also_got(signal) && ::getpgid(child) == ::getpgrp();
    if (!has_it && info.si_pid != child) ::kill(child, signal);
  }
  return status;
}

void end_like(int status) {
  std::fflush(nullptr);
  if (WIFEXITED(status)) std::exit(WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  ::prctl(PR_SET_DUMPABLE, 0);  // Only the child's core is of use.
  std::signal(signal, SIG_DFL);
  const sigset_t only = set_of(signal);
  ::sigprocmask(SIG_UNBLOCK, &only, nullptr);
  ::raise(signal);
  std::exit(128 + signal);  // The first process of a container cannot kill itself.
}

}  // namespace forebay::cli
