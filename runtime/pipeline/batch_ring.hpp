#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <span>
#include <vector>

#include "base/units.hpp"
#include "runtime/pipeline/staged_batch.hpp"
#include "runtime/pipeline/stopped.hpp"

namespace forebay {

// Shares batches out among the gatherers, at most `depth` ahead of the trainer, and hands them to
// the trainer in order. The gatherers' waits throw Stopped after stop().
class BatchRing {
 public:
  // A batch, or why there is none.
  struct Outcome {
    std::unique_ptr<StagedBatch> batch;
    std::exception_ptr error;
  };
  struct Claim {
    std::uint64_t first;
    std::uint64_t end;
  };

  // `per_claim` is at most `depth`.
  BatchRing(std::uint64_t depth, std::uint64_t per_claim, Claim all);

  // Blocks until there is room for a whole claim. Throws Stopped too when all have been claimed.
  [[nodiscard]] Claim claim();
  // Blocks until the trainer has taken every batch before this one.
  void wait_until_next(std::uint64_t batch);
  // Moves from the outcomes of the batches from `first` on.
  void publish(std::uint64_t first, std::span<Outcome> outcomes);

  // For the trainer. It is empty if none comes within `patience`. Adds the time that it waits to
  // `stall_seconds`.
  [[nodiscard]] Outcome take(Clock::duration patience, double& stall_seconds);

  void stop();

 private:
  [[nodiscard]] bool has_room() const { return claimed_ + per_claim_ <= taken_ + outcomes_.size(); }

  std::uint64_t per_claim_;
  std::uint64_t total_batches_;
  std::mutex mutex_;
  std::condition_variable room_;
  std::condition_variable advanced_;
  std::condition_variable published_;
  std::vector<Outcome> outcomes_;
  std::uint64_t claimed_;
  std::uint64_t taken_;
  bool stopped_ = false;
};

}  // namespace forebay
