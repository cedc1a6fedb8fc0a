#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/posix.hpp"
#include "device/accelerator.hpp"

namespace forebay {

// The host buffer in which one batch is assembled and, with a GPU, its copy in device memory. Its
// life is a cycle:
//
//   begin_filling -> send -> lend_to -> take_back
//
// Events order the cycle, so the trainer's thread never waits for the GPU. Without a GPU the steps
// do nothing. For one thread at a time. Failures throw DeviceError.
class StagingBuffer {
 public:
  // `gpu` may be null. The device buffer has `spare_bytes` extra at its end.
  StagingBuffer(std::shared_ptr<Accelerator> gpu, std::size_t size_bytes,
                std::size_t spare_bytes = 0);
  // Waits for the copy, and for the trainer's work on it.
  ~StagingBuffer();

  [[nodiscard]] std::size_t size() const { return size_bytes_; }
  // Where the trainer finds the bytes.
  [[nodiscard]] std::byte* delivered() const;

  // Blocks while the last copy is still reading the buffer.
  [[nodiscard]] std::byte* begin_filling();
  // Queues the copy of the first `size_bytes`, then `kernels`. The copy starts once the trainer has
  // finished with the previous batch.
  void send(std::size_t size_bytes, std::span<const Widening> kernels = {});
  // Makes later work on `stream` wait for send()'s work. May be called for several streams.
  void lend_to(Accelerator::Stream stream);
  // Marks the work queued so far on the lend_to() streams as the batch's last use.
  void take_back();

 private:
  struct GpuBuffers;

  std::shared_ptr<Accelerator> gpu_;
  std::size_t size_bytes_;
  Mapping host_only_;
  std::unique_ptr<GpuBuffers> buffers_;
  std::vector<Accelerator::Stream> user_streams_;
};

}  // namespace forebay
