#include "frontends/cli/common/terminal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace forebay::cli {
namespace {

constexpr const char* kClearLine = "\r\033[K";
constexpr std::uint64_t kBarColumns = 30;
constexpr double kRedrawSeconds = 0.1;

std::uint64_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Terminal::Terminal() : is_terminal_(::isatty(STDERR_FILENO) == 1) {}

void Terminal::progress(std::string_view task, std::uint64_t done, std::uint64_t total) {
  if (!is_terminal_ || seconds_since(drawn_at_) < kRedrawSeconds) return;
  drawn_at_ = Clock::now();
  const std::lock_guard lock(mutex_);
  showing_ = true;
  // A line that wraps cannot be drawn over.
  const std::uint64_t room = terminal_columns() - 1;
  std::string line = fmt::format("{} {}", task, done);
  if (total > 0) {
    const std::uint64_t columns = std::min(
        kBarColumns, left_after(room, fmt::format("{} [] {}/{}", task, total, total).size()));
    line = fmt::format("{} [{:<{}}] {}/{}", task, std::string(done * columns / total, '#'), columns,
                       done, total);
  }
  std::fputs((kClearLine + line.substr(0, room)).c_str(), stderr);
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
