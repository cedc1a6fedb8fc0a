#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

#include "io/queue/read_queue.hpp"

namespace forebay {
namespace {

class PreadQueue final : public ReadQueue {
 public:
  PreadQueue() {
    threads_.emplace_back([this] { serve(); });
  }
  ~PreadQueue() override {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    called_.notify_all();
  }

  void push(const Call& call) override {
    {
      const std::lock_guard lock(mutex_);
      if (calls_.size() >= idle_threads_ && threads_.size() < kMostThreads) {
        add_thread();
      }
      calls_.push_back(call);
    }
    called_.notify_one();
  }

  void collect(std::vector<Result>& results, unsigned at_least) override {
    std::unique_lock lock(mutex_);
    answered_.wait(lock, [&] { return results_.size() >= at_least; });
    results.insert(results.end(), results_.begin(), results_.end());
    results_.clear();
  }

 private:
  // Half the depth, so that a thread finds its next call waiting.
  static constexpr std::size_t kMostThreads = kDepth / 2;

  void add_thread() try {
    threads_.emplace_back([this] { serve(); });
  } catch (const std::system_error&) {
    return;  // At the limit on threads, make do with the threads that have started.
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      ++idle_threads_;
      called_.wait(lock, [&] { return closing_ || !calls_.empty(); });
      --idle_threads_;
      if (closing_) return;
      const Call call = calls_.front();
      calls_.pop_front();
      lock.unlock();
      const ssize_t count =
          ::pread(call.fd, call.into.data(), call.into.size(), static_cast<off_t>(call.offset));
      const Result result{call.id, count < 0 ? -errno : count};
      lock.lock();
      results_.push_back(result);
      answered_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable called_;
  std::condition_variable answered_;
  std::deque<Call> calls_;
  std::vector<Result> results_;
  std::size_t idle_threads_ = 0;
  bool closing_ = false;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace

std::unique_ptr<ReadQueue> make_pread_queue() { return std::make_unique<PreadQueue>(); }

}  // namespace forebay
