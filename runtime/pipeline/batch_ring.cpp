#include "runtime/pipeline/batch_ring.hpp"

#include <algorithm>

namespace forebay {

BatchRing::BatchRing(std::uint64_t depth, std::uint64_t per_claim, Claim all)
    : per_claim_(per_claim),
      total_batches_(all.end),
      outcomes_(depth),
      claimed_(all.first),
      taken_(all.first) {}

BatchRing::Claim BatchRing::claim() {
  std::unique_lock lock(mutex_);
  room_.wait(lock, [&] { return has_room() || stopped_; });
  if (stopped_ || claimed_ == total_batches_) throw Stopped{};
  const std::uint64_t first = claimed_;
  claimed_ += std::min(per_claim_, total_batches_ - first);
  return {first, claimed_};
}

void BatchRing::wait_until_next(std::uint64_t batch) {
  std::unique_lock lock(mutex_);
  advanced_.wait(lock, [&] { return taken_ == batch || stopped_; });
  if (stopped_) throw Stopped{};
}

void BatchRing::publish(std::uint64_t first, std::span<Outcome> outcomes) {
  std::unique_lock lock(mutex_);
  const bool awaited = first == taken_;
  for (Outcome& outcome : outcomes) outcomes_[first++ % outcomes_.size()] = std::move(outcome);
  lock.unlock();
  if (awaited) published_.notify_one();
}

BatchRing::Outcome BatchRing::take(Clock::duration patience, double& stall_seconds) {
  std::unique_lock lock(mutex_);
  Outcome& next = outcomes_[taken_ % outcomes_.size()];
  const auto filled = [&] { return next.batch || next.error; };
  if (!filled()) {
    const auto start = Clock::now();
    published_.wait_for(lock, patience, filled);
    stall_seconds += seconds_since(start);
    if (!filled()) return {};
  }
  Outcome outcome = std::exchange(next, {});
  ++taken_;
  const bool room = has_room();
  lock.unlock();
  if (room) room_.notify_one();
  advanced_.notify_all();
  return outcome;
}

void BatchRing::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  room_.notify_all();
  advanced_.notify_all();
}

}  // namespace forebay
