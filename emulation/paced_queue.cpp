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
        const std::byte* const into = destinations_.at(result.id);
        if (into == nullptr || result.count <= 0) {
          results.push_back(result);
        } else {
          stores_.push_back({result, Clock::now(), {into, static_cast<std::size_t>(result.count)}});
        }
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
    Medium::Range rest;  // The bytes not yet submitted to the device.
  };

  // A little at a time, so that loads and other writers get their turns in between.
  void finish_stores(std::vector<Result>& results) {
    while (!stores_.empty() && Clock::now() >= due_) {
      Store& store = stores_.front();
      if (store.rest.empty()) {
        results.push_back(store.result);
        stores_.pop_front();
        continue;
      }
      const std::size_t size = std::min(store.rest.size(), nvram_->turn_bytes());
      due_ = nvram_->store(writer_, store.rest.first(size), std::max(due_, store.arrival));
      store.rest = store.rest.subspan(size);
    }
  }

  std::unique_ptr<ReadQueue> queue_;
  std::shared_ptr<EmulatedNvram> nvram_;
  std::uint32_t writer_;
  std::array<const std::byte*, kDepth> destinations_{};  // By id; null outside the tiers.
  std::vector<Result> arrived_;
  std::deque<Store> stores_;
  Clock::time_point due_;  // When the latest store finishes.
};

}  // namespace

std::unique_ptr<ReadQueue> pace_stores(std::unique_ptr<ReadQueue> queue,
                                       std::shared_ptr<EmulatedNvram> nvram) {
  return std::make_unique<PacedQueue>(std::move(queue), std::move(nvram));
}

}  // namespace forebay
