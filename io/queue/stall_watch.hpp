#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <string_view>
#include <thread>

#include "base/notes.hpp"
#include "base/units.hpp"

namespace forebay {

// Warns when storage does not answer. The thread that waits may be stuck in the kernel, so a
// watchdog thread warns; it starts with the first Wait. Thread-safe.
class StallWatch {
  struct Waiter {
    std::string_view file;
    unsigned ticks = 0;
  };

 public:
  // Marks a call that may block on storage.
  class Wait {
   public:
    // `watch` may be null. `file` must outlive it.
    Wait(StallWatch* watch, std::string_view file);
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait();

   private:
    StallWatch* watch_;
    std::list<Waiter>::iterator waiter_;
  };

  // `notes` must outlive every wait.
  explicit StallWatch(Notes& notes, Clock::duration timeout = std::chrono::seconds(10))
      : notes_(notes), timeout_(timeout) {}

  // Whether some wait has gone on for longer than the timeout.
  [[nodiscard]] bool is_stalled() const { return is_stalled_; }

 private:
  void start();
  void watch(const std::stop_token& stop);

  Notes& notes_;
  Clock::duration timeout_;
  std::atomic<bool> is_stalled_ = false;
  std::mutex mutex_;
  std::list<Waiter> waiters_;  // Oldest first.
  std::jthread thread_;        // Last, so that it is joined first.
};

}  // namespace forebay
