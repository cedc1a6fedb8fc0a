#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "runtime/pipeline/stopped.hpp"

namespace forebay {

// Shares the items of one batch out among threads, so that many can work while few batches are
// being staged. Thread-safe.
class ThreadPool {
 public:
  // The body of each thread. Ends by throwing Stopped.
  [[noreturn]] void work();

  // Blocks until those threads have called task(0) to task(count - 1), which must not throw. Throws
  // Stopped if stop() left some out.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& task);

  void stop();

 private:
  struct Round {
    const std::function<void(std::size_t)>& task;
    std::size_t count;
    std::atomic<std::size_t> next = 0;
    std::size_t workers = 0;
  };

  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable left_;
  std::deque<Round*> open_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace forebay
