#include "device/staging_buffer.hpp"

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

  Twin(Accelerator& gpu, std::size_t size_bytes)
      : pinned(gpu.allocate(Memory::pinned_host, size_bytes), {&gpu, Memory::pinned_host}),
        device(gpu.allocate(Memory::device, size_bytes), {&gpu, Memory::device}),
        copied(gpu.create_event(), {&gpu}),
        released(gpu.create_event(), {&gpu}) {}

  std::unique_ptr<std::byte, FreeMemory> pinned;
  std::unique_ptr<std::byte, FreeMemory> device;
  std::unique_ptr<void, DestroyEvent> copied;
  std::unique_ptr<void, DestroyEvent> released;
};

StagingBuffer::StagingBuffer(std::shared_ptr<Accelerator> gpu, std::size_t size_bytes)
    : gpu_(std::move(gpu)),
      size_bytes_(size_bytes),
      plain_(gpu_ ? Mapping() : Mapping::anonymous(size_bytes)),
      twin_(gpu_ ? std::make_unique<Twin>(*gpu_, size_bytes) : nullptr) {}

StagingBuffer::~StagingBuffer() {
  if (!twin_) return;
  try {
    gpu_->synchronize(twin_->copied.get());
    gpu_->synchronize(twin_->released.get());
  } catch (const DeviceError&) {
    // A GPU that has failed, or has been shut down, runs nothing that could touch the memory.
    return;
  }
}

const std::byte* StagingBuffer::delivered() const {
  return twin_ ? twin_->device.get() : plain_.data();
}

std::byte* StagingBuffer::begin_filling() {
  if (!twin_) return plain_.data();
  gpu_->synchronize(twin_->copied.get());
  return twin_->pinned.get();
}

void StagingBuffer::send(std::size_t size_bytes) {
  if (!twin_) return;
  const Accelerator::Stream stream = gpu_->copy_stream();
  gpu_->wait(stream, twin_->released.get());
  gpu_->copy_to_device(stream, twin_->device.get(), twin_->pinned.get(), size_bytes);
  gpu_->record(stream, twin_->copied.get());
}

void StagingBuffer::lend_to(Accelerator::Stream stream) {
  if (!twin_) return;
  gpu_->wait(stream, twin_->copied.get());
  borrower_ = stream;
}

void StagingBuffer::take_back() {
  if (borrower_) gpu_->record(*borrower_, twin_->released.get());
  borrower_.reset();
}

}  // namespace forebay
