#pragma once

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "io/source.hpp"

namespace forebay {

// Checks a source for changes every second, since no read notices one while all blocks are cached.
// It runs on its own thread, so slow storage blocks no caller. Thread-safe.
class ChangeWatch {
 public:
  // `source` must outlive it.
  explicit ChangeWatch(const Source& source)
      : thread_([this, &source](const std::stop_token& stop) { watch(source, stop); }) {}

  // Throws DataError once a change has been seen.
  void require_none() const {
    if (has_seen_.load(std::memory_order_acquire)) std::rethrow_exception(error_);
  }

 private:
  void watch(const Source& source, const std::stop_token& stop) try {
    ::pthread_setname_np(::pthread_self(), "forebay-changes");
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleep;
    while (
        !sleep.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); }))
      source.require_unchanged();
  } catch (const std::exception&) {
    error_ = std::current_exception();
    has_seen_.store(true, std::memory_order_release);
  }

  std::exception_ptr error_;
  std::atomic<bool> has_seen_ = false;
  std::jthread thread_;  // Last, so that it is joined first.
};

}  // namespace forebay
