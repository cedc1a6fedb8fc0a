#include "tests/support/process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

namespace forebay::test {

Process::Process(std::vector<std::string> command, const std::function<void()>& prepare)
    : pid_(::fork()) {
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;
  ::dup2(::creat((scratch_ / "out").c_str(), 0600), STDOUT_FILENO);
  ::dup2(::creat((scratch_ / "err").c_str(), 0600), STDERR_FILENO);
  ::setenv("XDG_CACHE_HOME", scratch_.path().c_str(), 1);
  if (prepare) prepare();
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  ::execvp(words[0], words.data());
  ::_exit(127);
}

Process::~Process() {
  if (pid_ <= 0) return;
  signal(SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const {
  if (pid_ > 0) ::kill(pid_, number);
}

bool Process::wait_until(const std::function<bool()>& condition) const {
  while (!condition()) {
    siginfo_t ended{};
    ::waitid(P_PID, static_cast<id_t>(pid_), &ended, WEXITED | WNOHANG | WNOWAIT);
    if (ended.si_pid != 0) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

Exit Process::wait() {
  int status = 0;
  ::waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          read_file(scratch_ / "out"), err()};
}

std::vector<std::string> forebay_command(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), FOREBAY_COMMAND);
  return arguments;
}

Exit run_forebay(std::vector<std::string> arguments, const std::function<void()>& prepare) {
  return Process(forebay_command(std::move(arguments)), prepare).wait();
}

}  // namespace forebay::test
