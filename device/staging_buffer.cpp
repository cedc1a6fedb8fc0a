#include "device/staging_buffer.hpp"

#include <algorithm>

#include "forebay/error.hpp"

namespace forebay {

struct StagingBuffer::GpuBuffers {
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

  GpuBuffers(Accelerator& gpu, std::size_t size_bytes, std::size_t spare_bytes)
      : pinned(gpu.allocate(Memory::pinned_host, size_bytes), {&gpu, Memory::pinned_host}),
        device(gpu.allocate(Memory::device, size_bytes + spare_bytes), {&gpu, Memory::device}),
        copied(gpu.create_event(), {&gpu}) {}

  std::unique_ptr<std::byte, FreeMemory> pinned;
  std::unique_ptr<std::byte, FreeMemory> device;
  Event copied;
  std::vector<Event> released;  // One for each stream that uses the batch.
};

StagingBuffer::StagingBuffer(std::shared_ptr<Accelerator> gpu, std::size_t size_bytes,
                             std::size_t spare_bytes)
    : gpu_(std::move(gpu)),
      size_bytes_(size_bytes),
      host_only_(gpu_ ? Mapping() : Mapping::anonymous(size_bytes)),
      buffers_(gpu_ ? std::make_unique<GpuBuffers>(*gpu_, size_bytes, spare_bytes) : nullptr) {}

StagingBuffer::~StagingBuffer() {
  if (!buffers_) return;
  try {
    gpu_->synchronize(buffers_->copied.get());
    for (const GpuBuffers::Event& released : buffers_->released) gpu_->synchronize(released.get());
  } catch (const DeviceError&) {
    // A GPU that has failed, or has been shut down, runs nothing that could touch the memory.
    return;
  }
}

std::byte* StagingBuffer::delivered() const {
  return buffers_ ? buffers_->device.get() : host_only_.data();
}

std::byte* StagingBuffer::begin_filling() {
  if (!buffers_) return host_only_.data();
  gpu_->synchronize(buffers_->copied.get());
  return buffers_->pinned.get();
}

void StagingBuffer::send(std::size_t size_bytes, std::span<const Widening> kernels) {
  if (!buffers_) return;
  Accelerator::Stream stream = gpu_->copy_stream();
  for (const GpuBuffers::Event& released : buffers_->released) gpu_->wait(stream, released.get());
  gpu_->copy_to_device(stream, buffers_->device.get(), buffers_->pinned.get(), size_bytes);
  for (const Widening& kernel : kernels) gpu_->widen(stream, kernel);
  gpu_->record(stream, buffers_->copied.get());
}

void StagingBuffer::lend_to(Accelerator::Stream stream) {
  if (!buffers_ || std::ranges::count(user_streams_, stream) > 0) return;
  gpu_->wait(stream, buffers_->copied.get());
  if (buffers_->released.size() == user_streams_.size())
    buffers_->released.push_back({gpu_->create_event(), {gpu_.get()}});
  user_streams_.push_back(stream);
}

void StagingBuffer::take_back() {
  for (std::size_t i = 0; i < user_streams_.size(); ++i)
    gpu_->record(user_streams_[i], buffers_->released[i].get());
  user_streams_.clear();
}

}  // namespace forebay
