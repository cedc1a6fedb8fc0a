#include "device/staging_buffer.hpp"

#include <algorithm>

#include "forebay/error.hpp"

namespace forebay {

struct StagingBuffer::Twin {
  using Memory = Accelerator::Memory;

  struct FreeMemory {
    Accelerator* gpu;
    Memory memory;
    void operator()(std::byte* data) const { gpu->free(memory, data); }
  };

  struct DestroyEvent {
    Accelerator* gpu;
    void operator()(Accelerator::Event event) const { gpu->destroy_event(event); }
  };

  using Event = std::unique_ptr<void, DestroyEvent>;

  Twin(Accelerator& gpu, std::size_t size_bytes, std::size_t spare_bytes)
      : pinned(gpu.allocate(Memory::pinned_host, size_bytes), {&gpu, Memory::pinned_host}),
        device(gpu.allocate(Memory::device, size_bytes + spare_bytes), {&gpu, Memory::device}),
        copied(gpu.create_event(), {&gpu}) {}

  std::unique_ptr<std::byte, FreeMemory> pinned;
  std::unique_ptr<std::byte, FreeMemory> device;
  Event copied;
  std::vector<Event> released;  // One for each stream that it has been lent to at once.
};

StagingBuffer::StagingBuffer(std::shared_ptr<Accelerator> gpu, std::size_t size_bytes,
                             std::size_t spare_bytes)
    : gpu_(std::move(gpu)),
      size_bytes_(size_bytes),
      plain_(gpu_ ? Mapping() : Mapping::anonymous(size_bytes)),
      twin_(gpu_ ? std::make_unique<Twin>(*gpu_, size_bytes, spare_bytes) : nullptr) {}

StagingBuffer::~StagingBuffer() {
  if (!twin_) return;
  try {
    gpu_->synchronize(twin_->copied.get());
    for (const Twin::Event& released : twin_->released) gpu_->synchronize(released.get());
  } catch (const DeviceError&) {
    // A GPU that has failed, or has been shut down, runs nothing that could touch the memory.
    return;
  }
}

std::byte* StagingBuffer::delivered() const { return twin_ ? twin_->device.get() : plain_.data(); }

std::byte* StagingBuffer::begin_filling() {
  if (!twin_) return plain_.data();
  gpu_->synchronize(twin_->copied.get());
  return twin_->pinned.get();
}

void StagingBuffer::send(std::size_t size_bytes, std::span<const Widening> kernels) {
  if (!twin_) return;
  const Accelerator::Stream stream = gpu_->copy_stream();
  for (const Twin::Event& released : twin_->released) gpu_->wait(stream, released.get());
  gpu_->copy_to_device(stream, twin_->device.get(), twin_->pinned.get(), size_bytes);
  for (const Widening& kernel : kernels) gpu_->widen(stream, kernel);
  gpu_->record(stream, twin_->copied.get());
}

void StagingBuffer::lend_to(Accelerator::Stream stream) {
  if (!twin_ || std::ranges::count(borrowers_, stream) > 0) return;
  gpu_->wait(stream, twin_->copied.get());
  if (twin_->released.size() == borrowers_.size())
    twin_->released.push_back({gpu_->create_event(), {gpu_.get()}});
  borrowers_.push_back(stream);
}

void StagingBuffer::take_back() {
  for (std::size_t i = 0; i < borrowers_.size(); ++i)
    gpu_->record(borrowers_[i], twin_->released[i].get());
  borrowers_.clear();
}

}  // namespace forebay
