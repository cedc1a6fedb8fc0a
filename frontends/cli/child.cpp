#include "frontends/cli/child.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/posix.hpp"
#include "forebay/error.hpp"

namespace forebay::cli {
namespace {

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

  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int signal = ::sigwaitinfo(&awaited, &info);
    // A terminal sends its signals to the whole group, but a hang-up only to the session's leader.
    const bool has_it = info.si_code == SI_KERNEL && ::getpgid(child) == ::getpgrp() &&
                        !(signal == SIGHUP && ::getsid(0) == parent);
    if (signal > 0 && signal != SIGCHLD && !has_it && info.si_pid != child) ::kill(child, signal);
  }
  return status;
}

void end_like(int status) {
  std::fflush(nullptr);
  if (WIFEXITED(status)) std::exit(WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  ::prctl(PR_SET_DUMPABLE, 0);  // Only the child's core is of use.
  std::signal(signal, SIG_DFL);
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, signal);
  ::sigprocmask(SIG_UNBLOCK, &only, nullptr);
  ::raise(signal);
  std::exit(128 + signal);  // The first process of a container cannot kill itself.
}

}  // namespace forebay::cli
