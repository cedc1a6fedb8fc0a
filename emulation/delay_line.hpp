#pragma once

#include <sys/prctl.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "base/units.hpp"

namespace forebay {

// Runs each action a fixed time after it is posted, as a network would deliver a reply. No action
// holds up another. Thread-safe.
class DelayLine {
 public:
  explicit DelayLine(double seconds) : delay_(duration_of(seconds)) {}
  // The destructor runs what is still waiting, at once.

  void post(std::function<void()> action) {
    if (delay_ == Clock::duration{}) return action();
    const std::lock_guard lock(mutex_);
    waiting_.emplace_back(Clock::now() + delay_, std::move(action));
    posted_.notify_one();
  }

 private:
  void run(const std::stop_token& stop) {
    ::prctl(PR_SET_TIMERSLACK, 1);  // By default a sleep may run 50 us over.
    std::unique_lock lock(mutex_);
    while (posted_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
      const auto [due, action] = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      if (!stop.stop_requested()) std::this_thread::sleep_until(due);
      action();
      lock.lock();
    }
  }

  Clock::duration delay_;
  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::pair<Clock::time_point, std::function<void()>>> waiting_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace forebay
