#include "io/queue/stall_watch.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <cerrno>
#include <ctime>
#include <system_error>

namespace forebay {
namespace {

// Time is counted in ticks, so that a process which was stopped does not blame its storage.
constexpr unsigned kTicksToStall = 10;

}  // namespace

StallWatch::Wait::Wait(StallWatch* watch, std::string_view file) : watch_(watch) {
  if (watch_ == nullptr) return;
  const std::lock_guard lock(watch_->mutex_);
  if (!watch_->thread_.joinable()) watch_->start();
  waiter_ = watch_->waiters_.insert(watch_->waiters_.end(), {file});
}

StallWatch::Wait::~Wait() {
  if (watch_ == nullptr) return;
  const int code = errno;  // Preserves the watched call's errno.
  {
    const std::lock_guard lock(watch_->mutex_);
    watch_->waiters_.erase(waiter_);
    if (watch_->waiters_.empty() || watch_->waiters_.front().ticks <= kTicksToStall)
      watch_->is_stalled_ = false;
  }
  errno = code;
}

void StallWatch::start() try {
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
} catch (const std::system_error&) {
  return;  // At the limit on threads, reading matters more.
}

void StallWatch::watch(const std::stop_token& stop) {
  ::pthread_setname_np(::pthread_self(), "forebay-watch");
  std::condition_variable_any asleep;
  std::unique_lock lock(mutex_);
  while (!asleep.wait_for(lock, stop, timeout_ / kTicksToStall,
                          [&] { return stop.stop_requested(); })) {
    for (Waiter& waiter : waiters_) ++waiter.ticks;
    if (waiters_.empty() || waiters_.front().ticks <= kTicksToStall || is_stalled_) continue;
    // The text includes the time, because Notes drops repeated texts.
    notes_.warn(fmt::format(
        "{}: at {}, its storage had not answered for {:g} s; still waiting: check the disk or the "
        "network",
        waiters_.front().file, format_utc(std::time(nullptr), "%F %T UTC"),
        std::chrono::duration<double>(timeout_).count()));
    is_stalled_ = true;
  }
}

}  // namespace forebay
