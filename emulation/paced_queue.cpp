#include "emulation/paced_queue.hpp"

#include <deque>
#include <thread>

namespace forebay {
namespace {

class PacedQueue final : public ReadQueue {
 public:
  PacedQueue(std::unique_ptr<ReadQueue> queue, std::shared_ptr<EmulatedNvram> nvram)
      : queue_(std::move(queue)), nvram_(std::move(nvram)), writer_(nvram_->new_writer()) {}

  void push(const Call& call) override {
    destinations_.at(call.id) = nvram_->holds(call.into.data()) ? call.into.data() : nullptr;
    queue_->push(call);
  }

  void collect(std::vector<Result>& results, unsigned at_least) override {
    const std::size_t wanted = results.size() + at_least;
    while (true) {
      arrived_.clear();
      queue_->collect(arrived_, stores_.empty() ? at_least : 0);
      for (const Result& result : arrived_) {
        const bool is_store = destinations_.at(result.id) != nullptr && result.count > 0;
        is_store ? stores_.push_back({result, Clock::now()}) : results.push_back(result);
      }
      finish_stores(results);
      if (results.size() >= wanted) return;
      std::this_thread::sleep_until(due_);
    }
  }

 private:
  struct Store {
    Result result;
    Clock::time_point arrival;
    bool has_begun = false;
  };

  // One at a time, so that loads and other writers get their turns in between.
  void finish_stores(std::vector<Result>& results) {
    for (; !stores_.empty(); stores_.pop_front()) {
      Store& store = stores_.front();
      if (!std::exchange(store.has_begun, true)) {
        const auto [id, count] = store.result;
        due_ = nvram_->store(writer_, {destinations_.at(id), static_cast<std::size_t>(count)},
                             std::max(due_, store.arrival));
      }
      if (Clock::now() < due_) return;
      results.push_back(store.result);
    }
  }

  std::unique_ptr<ReadQueue> queue_;
  std::shared_ptr<EmulatedNvram> nvram_;
  std::uint32_t writer_;
  std::array<const std::byte*, kDepth> destinations_{};  // By id; null outside the tiers.
  std::vector<Result> arrived_;
  std::deque<Store> stores_;
  Clock::time_point due_;  // Of the latest store that has begun.
};

}  // namespace

std::unique_ptr<ReadQueue> pace_stores(std::unique_ptr<ReadQueue> queue,
                                       std::shared_ptr<EmulatedNvram> nvram) {
  return std::make_unique<PacedQueue>(std::move(queue), std::move(nvram));
}

}  // namespace forebay
