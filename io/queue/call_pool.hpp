#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace forebay {

// Hides the latency of blocking calls on storage, such as open and stat. While calls are quick, as
// on a local disk, each runs at once on the caller's thread. Once they are slow, threads run them
// side by side. For one thread at a time.
class CallPool {
 public:
  // Calls that are known to be slow never run on the caller's thread, unless no other can start.
  enum class Calls { timed, slow };

  explicit CallPool(std::size_t most_threads, Calls calls = Calls::timed)
      : most_threads_(most_threads), calls_(calls) {}
  // Waits for the calls under way, and drops those that have not begun.
  ~CallPool();

  // The future has the call's result, or what it threw.
  template <class Call>
  auto start(Call call) {
    using Result = std::invoke_result_t<Call>;
    const auto task = std::make_shared<std::packaged_task<Result()>>(std::move(call));
    std::future<Result> result = task->get_future();
    run([task] { (*task)(); });
    return result;
  }

 private:
  using Task = std::function<void()>;

  void run(Task task);
  // `lock` is released meanwhile.
  void run_and_time(Task task, std::unique_lock<std::mutex>& lock);
  void serve();

  std::size_t most_threads_;
  Calls calls_;
  std::mutex mutex_;
  std::condition_variable queued_;
  std::deque<Task> tasks_;
  std::size_t idle_threads_ = 0;
  bool was_slow_ = false;
  unsigned quick_calls_wanted_ = 0;  // Before calls run on the caller's thread again.
  bool closing_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

template <class Future>
bool is_ready(const Future& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace forebay
