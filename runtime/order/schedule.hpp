#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "runtime/order/order.hpp"

namespace forebay {

// How many of each thing one rank's epoch has. Every rank's has as many draws and batches.
struct EpochShape {
  EpochShape(const Lanes& own_lanes, std::uint64_t epoch_visits, bool drop_last)
      : lanes(own_lanes),
        batch_size(lanes.own * lanes.slice),
        draws(lanes.own * lanes.longest),
        batches(drop_last ? lanes.shortest / lanes.slice : divide_up(lanes.longest, lanes.slice)),
        visits(epoch_visits) {}

  // Of a batch's draws, how many come before its padding.
  [[nodiscard]] std::uint64_t unpadded(std::uint64_t batch) const {
    return lanes.start_of(lanes.own, batch) - batch * batch_size;
  }

  // Batches and draws are numbered through the whole run, not within an epoch.
  [[nodiscard]] std::uint64_t first_draw_of(std::uint64_t batch) const {
    return batch / batches * draws + batch % batches * batch_size;
  }

  Lanes lanes;
  std::uint64_t batch_size;
  std::uint64_t draws;
  std::uint64_t batches;
  std::uint64_t visits;
};

// A place between two batches of a run.
struct ResumePoint {
  std::uint64_t epoch = 0;
  std::uint64_t batch = 0;  // Of that epoch.
};

// A run of consecutive epochs as one stream, so that nothing in the pipeline pauses between them.
// Its epochs, batches, draws and visits all count from 0 at its start. Thread-safe.
class Schedule {
 public:
  static constexpr std::uint64_t kEndless = ~std::uint64_t{0};

  // `epochs` of them (or kEndless), from the ordering's `first_epoch` on. Each has a batch at
  // least.
  Schedule(const Ordering& ordering, const EpochShape& shape, std::uint64_t first_epoch,
           std::uint64_t epochs)
      : ordering_(ordering), shape_(shape), first_epoch_(first_epoch), epochs_(epochs) {}

  [[nodiscard]] const EpochShape& shape() const { return shape_; }
  [[nodiscard]] std::uint64_t first_epoch() const { return first_epoch_; }
  // The count, over the whole run, of something that each epoch has `each` of.
  [[nodiscard]] std::uint64_t total(std::uint64_t each) const {
    return epochs_ > kEndless / each ? kEndless : epochs_ * each;
  }

  // One thread's view of the orders. Threads in the same epoch share its tables.
  class Cursor {
   public:
    explicit Cursor(Schedule& schedule) : schedule_(schedule) {}

    const EpochOrder& order(std::uint64_t epoch) {
      if (!order_ || epoch != epoch_) order_ = schedule_.share(epoch_ = epoch);
      return *order_;
    }

    // In the schedule's count of visits and of draws.
    Visit visit(std::uint64_t number) {
      const EpochShape& shape = schedule_.shape();
      const std::uint64_t epoch = number / shape.visits;
      const Visit found = order(epoch).visit(number % shape.visits);
      return {found.block, epoch * shape.draws + found.first_draw,
              epoch * shape.draws + found.end_draw};
    }

   private:
    Schedule& schedule_;
    std::uint64_t epoch_ = 0;
    std::shared_ptr<const EpochOrder> order_;
  };

 private:
  std::shared_ptr<const EpochOrder> share(std::uint64_t epoch) {
    const std::lock_guard lock(mutex_);
    std::erase_if(orders_, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<const EpochOrder> order = orders_[epoch].lock();
    if (!order) orders_[epoch] = order = ordering_.epoch(first_epoch_ + epoch);
    return order;
  }

  const Ordering& ordering_;
  EpochShape shape_;
  std::uint64_t first_epoch_;
  std::uint64_t epochs_;
  std::mutex mutex_;
  std::map<std::uint64_t, std::weak_ptr<const EpochOrder>> orders_;
};

}  // namespace forebay
