#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "runtime/pipeline/staged_batch.hpp"

namespace forebay {

// Keeps StagedBatches for reuse. It never blocks, and never runs out: the ring bounds how many are
// being staged, and those that the user holds are no longer the pool's. Thread-safe.
class BatchPool : public std::enable_shared_from_this<BatchPool> {
 public:
  struct Shape {
    std::span<const FieldSpec> fields;
    std::size_t records;
    std::uint64_t ordinary_bytes;  // Larger batches get a buffer for one use.
    std::size_t most_kept;
    std::optional<WidenedField> widened;
  };

  // `gpu` may be null.
  BatchPool(std::shared_ptr<Accelerator> gpu, const Shape& shape);

  [[nodiscard]] bool is_ordinary(std::uint64_t stored_bytes) const {
    return stored_bytes <= shape_.ordinary_bytes;
  }
  [[nodiscard]] std::unique_ptr<StagedBatch> take(std::uint64_t stored_bytes);
  // Makes `batch` the user's, and ready for work queued on `stream`.
  void lend(StagedBatch& batch, Accelerator::Stream stream);
  // Takes back a batch that was lent, even after its loader has gone.
  static void give_back(std::unique_ptr<StagedBatch> batch) noexcept;
  // Frees what it keeps, and from now on what comes back.
  void close();

 private:
  std::shared_ptr<Accelerator> gpu_;
  Shape shape_;
  std::mutex mutex_;
  std::deque<std::unique_ptr<StagedBatch>> idle_;
  // For take() to free. Freeing GPU memory waits for the device, which must not block the trainer.
  std::vector<std::unique_ptr<StagedBatch>> surplus_;
  bool closed_ = false;
  std::size_t staging_ = 0;  // Taken and not yet lent.
};

}  // namespace forebay
