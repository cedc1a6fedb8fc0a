#pragma once

#include <atomic>
#include <exception>
#include <thread>

#include "io/source.hpp"

namespace forebay {

// Checks a source for changes every second, since no read notices one while all blocks are cached.
// It runs on its own thread, so slow storage blocks no caller. Thread-safe.
class ChangeWatch {
 public:
  // `source` must outlive it.
  explicit ChangeWatch(const Source& source);

  // Throws DataError once a change has been seen.
  void require_none() const {
    if (has_seen_.load(std::memory_order_acquire)) std::rethrow_exception(error_);
  }

 private:
  void watch(const Source& source, const std::stop_token& stop);

  std::exception_ptr error_;
  std::atomic<bool> has_seen_ = false;
  std::jthread thread_;  // Last, so that it is joined first.
};

}  // namespace forebay
