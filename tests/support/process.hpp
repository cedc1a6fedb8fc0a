#pragma once

#include <sys/types.h>

#include <functional>

#include "tests/support/files.hpp"

namespace forebay::test {

struct Exit {
  int status;  // 128 plus the signal, if one ended it.
  std::string out;
  std::string err;
};

// A child process, with a default cache of its own. Killed if it is not waited for.
class Process {
 public:
  // `prepare` runs in the child, before exec.
  explicit Process(std::vector<std::string> command, const std::function<void()>& prepare = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void signal(int number) const;
  // Blocks until `condition` holds, or the process has ended; says which.
  bool wait_until(const std::function<bool()>& condition) const;
  [[nodiscard]] std::string err() const { return read_file(scratch_ / "err"); }
  Exit wait();

 private:
  TempDirectory scratch_;
  pid_t pid_;
};

// `forebay` with these arguments.
std::vector<std::string> forebay_command(std::vector<std::string> arguments);
Exit run_forebay(std::vector<std::string> arguments, const std::function<void()>& prepare = {});

}  // namespace forebay::test
