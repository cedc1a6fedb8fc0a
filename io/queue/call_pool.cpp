#include "io/queue/call_pool.hpp"

#include <pthread.h>

#include <system_error>
#include <utility>

#include "base/units.hpp"

namespace forebay {
namespace {

// Several times the cost of waking a thread, and less than a round trip to a file server.
constexpr auto kSlowCall = std::chrono::microseconds(100);
constexpr unsigned kQuickCallsToReturn = 64;

}  // namespace

CallPool::~CallPool() {
  const std::lock_guard lock(mutex_);
  closing_ = true;
  queued_.notify_all();
}

void CallPool::run(Task task) {
  std::unique_lock lock(mutex_);
  const bool is_slow = calls_ == Calls::slow || quick_calls_wanted_ > 0;
  if (is_slow && tasks_.size() >= idle_threads_ && threads_.size() < most_threads_) {
    try {
      threads_.emplace_back([this] { serve(); });
    } catch (const std::system_error&) {
      most_threads_ = threads_.size();
    }
  }
  if (!is_slow || threads_.empty()) return run_and_time(std::move(task), lock);
  tasks_.push_back(std::move(task));
  lock.unlock();
  queued_.notify_one();
}

void CallPool::run_and_time(Task task, std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  const auto start = Clock::now();
  std::exchange(task, nullptr)();
  const bool is_slow = Clock::now() - start > kSlowCall;
  lock.lock();
  // One slow call may only have lost its CPU.
  if (std::exchange(was_slow_, is_slow) && is_slow) quick_calls_wanted_ = kQuickCallsToReturn;
  if (!is_slow && quick_calls_wanted_ > 0) --quick_calls_wanted_;
}

void CallPool::serve() {
  ::pthread_setname_np(::pthread_self(), "forebay-calls");
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_threads_;
    queued_.wait(lock, [&] { return closing_ || !tasks_.empty(); });
    --idle_threads_;
    if (closing_) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    run_and_time(std::move(task), lock);
  }
}

}  // namespace forebay
