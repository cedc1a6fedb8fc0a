#include "runtime/pipeline/batch_pool.hpp"

namespace forebay {

BatchPool::BatchPool(std::shared_ptr<Accelerator> gpu, const Shape& shape)
    : gpu_(std::move(gpu)), shape_(shape) {}

std::unique_ptr<StagedBatch> BatchPool::take(std::uint64_t stored_bytes) {
  std::unique_ptr<StagedBatch> batch;
  {
    std::vector<std::unique_ptr<StagedBatch>> surplus;  // Freed after the lock is.
    const std::lock_guard lock(mutex_);
    surplus.swap(surplus_);
    ++staging_;
    if (is_ordinary(stored_bytes) && !idle_.empty()) {
      // The oldest: on a GPU, the trainer is most likely to have done with that one.
      batch = std::move(idle_.front());
      idle_.pop_front();
    }
  }
  if (batch) return batch;
  return std::make_unique<StagedBatch>(gpu_, shape_.fields, shape_.records,
                                       std::max(stored_bytes, shape_.ordinary_bytes),
                                       shape_.widened);
}

void BatchPool::lend(StagedBatch& batch, Accelerator::Stream stream) {
  batch.lend_to(stream);
  batch.home_ = shared_from_this();
  const std::lock_guard lock(mutex_);
  --staging_;
}

void BatchPool::give_back(std::unique_ptr<StagedBatch> batch) noexcept {
  if (!batch) return;
  const std::shared_ptr<BatchPool> pool = std::move(batch->home_);
  try {
    batch->buffer_->take_back();
    const std::lock_guard lock(pool->mutex_);
    if (pool->closed_) return;
    if (pool->is_ordinary(batch->capacity_) &&
        pool->idle_.size() + pool->staging_ < pool->shape_.most_kept) {
      pool->idle_.push_back(std::move(batch));
    } else if (pool->gpu_) {
      pool->surplus_.push_back(std::move(batch));
    }
  } catch (const std::exception&) {
    // Not safe to use again. If the GPU has failed, the next batch says so.
    batch.reset();
  }
}

void BatchPool::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  idle_.clear();
  surplus_.clear();
}

}  // namespace forebay
