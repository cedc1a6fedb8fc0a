#pragma once

#include <pthread.h>

#include <csignal>
#include <functional>
#include <future>
#include <thread>
#include <utility>

namespace forebay {

// Runs `work` on a detached thread. The caller may stop waiting, so `work` must own everything it
// uses; `work` is destroyed before the future is ready. The thread and its children block all
// signals. Throws std::system_error if no thread can be started.
[[nodiscard]] inline std::future<void> run_detached(std::function<void()> work) {
  std::promise<void> promise;
  std::future<void> done = promise.get_future();
  std::thread([work = std::move(work), promise = std::move(promise)]() mutable {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    try {
      // Destroys `work` and its captures before the future becomes ready.
      std::exchange(work, nullptr)();
      promise.set_value();
    } catch (...) {
      promise.set_exception(std::current_exception());
    }
  }).detach();
  return done;
}

}  // namespace forebay
