#include "frontends/cli/terminal.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace forebay::cli {
namespace {

constexpr const char* kClearLine = "\r\033[K";
constexpr std::uint64_t kBarColumns = 30;
constexpr double kRedrawSeconds = 0.1;

}  // namespace

Terminal::Terminal() : is_terminal_(::isatty(STDERR_FILENO) == 1) {}

void Terminal::progress(std::string_view task, std::uint64_t done, std::uint64_t total) {
  if (!is_terminal_ || seconds_since(drawn_at_) < kRedrawSeconds) return;
  drawn_at_ = Clock::now();
  const std::lock_guard lock(mutex_);
  showing_ = true;
  if (total == 0) {
    std::fputs(fmt::format("{}{} {}", kClearLine, task, done).c_str(), stderr);
    return;
  }
  const std::string bar(done * kBarColumns / total, '#');
  std::fputs(
      fmt::format("{}{} [{:<{}}] {}/{}", kClearLine, task, bar, kBarColumns, done, total).c_str(),
      stderr);
}

void Terminal::clear() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(showing_, false)) std::fputs(kClearLine, stderr);
}

void Terminal::show(const std::string& warning) {
  clear();
  Notes::show(warning);
}

}  // namespace forebay::cli
