#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "device/normalization.hpp"

namespace forebay {

// The few calls that staging needs of one GPU, with CUDA's meanings. Thread-safe; no call changes
// the calling thread's current device. Failures throw DeviceError.
class Accelerator {
 public:
  using Stream = void*;  // Null is the default stream.
  using Event = void*;
  enum class Memory { pinned_host, device };

  virtual ~Accelerator() = default;

  // As in "cuda:1".
  [[nodiscard]] virtual int number() const = 0;
  [[nodiscard]] virtual std::string name() const = 0;
  // "0000:3b:00.0", or empty if unknown.
  [[nodiscard]] virtual std::string pci_address() const = 0;

  [[nodiscard]] virtual std::byte* allocate(Memory memory, std::size_t size_bytes) = 0;
  virtual void free(Memory memory, std::byte* data) noexcept = 0;
  // An event that was never recorded counts as reached.
  [[nodiscard]] virtual Event create_event() = 0;
  virtual void destroy_event(Event event) noexcept = 0;

  // A dedicated stream, which waits for another only through wait().
  [[nodiscard]] virtual Stream copy_stream() const = 0;
  // These four queue work on a stream, and return at once.
  virtual void copy_to_device(Stream stream, std::byte* to, const std::byte* from,
                              std::size_t size_bytes) = 0;
  virtual void widen(Stream stream, const Widening& widening) = 0;
  virtual void record(Stream stream, Event event) = 0;
  virtual void wait(Stream stream, Event event) = 0;
  // These two block the calling thread; the second, for the work queued on every stream.
  virtual void synchronize(Event event) = 0;
  virtual void synchronize_device() = 0;
};

// The GPUs that a process can see.
class Gpus {
 public:
  virtual ~Gpus() = default;
  // 0 also if there is no driver.
  [[nodiscard]] virtual int count() const = 0;
  // Throws DeviceError, saying what is missing.
  [[nodiscard]] virtual std::shared_ptr<Accelerator> open(int number) const = 0;
};

// The CUDA GPUs. Their first use loads the plug-in, or throws DeviceError.
std::shared_ptr<const Gpus> cuda_gpus();

}  // namespace forebay

// The plug-in's one entry. The plug-in is built and installed with the engine, so this is no stable
// interface.
extern "C" const forebay::Gpus* forebay_cuda_gpus();
