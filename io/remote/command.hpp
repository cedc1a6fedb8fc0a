#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/posix.hpp"

namespace forebay::remote {

// A program to run for its output. It gets the environment and the working directory that this
// process has now, since a trainer may change them for its next dataset.
class Command {
 public:
  enum class Errors { shown, hidden };

  // `line` is split at blanks, with a shell's quotes and backslashes. Nothing in it is expanded.
  explicit Command(std::string_view line, Errors errors = Errors::shown);

  [[nodiscard]] const std::vector<std::string>& words() const { return words_; }
  // Blocks for up to a minute. Throws Error with a phrase such as "failed with status 1".
  [[nodiscard]] std::string output() const;

 private:
  [[nodiscard]] pid_t start(const UniqueFd& output) const;

  std::vector<std::string> words_;
  std::vector<std::string> environment_;
  std::string directory_;
  Errors errors_;
};

}  // namespace forebay::remote
