#include "runtime/pipeline/thread_pool.hpp"

namespace forebay {

void ThreadPool::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    offered_.wait(lock, [&] { return stopped_ || !open_.empty(); });
    if (stopped_) throw Stopped{};
    Round& round = *open_.front();
    ++round.workers;
    lock.unlock();
    for (std::size_t item = round.next++; item < round.count && !stopped_; item = round.next++)
      round.task(item);
    lock.lock();
    std::erase(open_, &round);
    if (--round.workers == 0) left_.notify_all();
  }
}

void ThreadPool::for_each(std::size_t count, const std::function<void(std::size_t)>& task) {
  Round round{task, count};
  std::unique_lock lock(mutex_);
  open_.push_back(&round);
  offered_.notify_all();
  left_.wait(lock, [&] { return round.workers == 0 && (stopped_ || round.next >= count); });
  std::erase(open_, &round);
  if (stopped_) throw Stopped{};
}

void ThreadPool::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  offered_.notify_all();
  left_.notify_all();
}

}  // namespace forebay
