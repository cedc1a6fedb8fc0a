#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <vector>

#include "device/accelerator.hpp"

namespace forebay {

// A GPU made of threads, one for each stream, whose copies finish late: a copy reads its source and
// writes its destination only at the end of its delay. So a missing wait shows as wrong bytes.
class EmulatedGpu final : public Accelerator {
 public:
  explicit EmulatedGpu(std::chrono::microseconds copy_delay, int number = 0,
                       std::string pci_address = {});
  ~EmulatedGpu() override;

  [[nodiscard]] std::size_t copied_bytes() const { return copied_bytes_; }

  // For the trainer's side. Streams live as long as the GPU.
  [[nodiscard]] Stream create_stream();
  void launch(Stream stream, std::function<void()> kernel);
  // Blocks until the work queued on `stream` is done.
  void finish(Stream stream);
  [[nodiscard]] std::size_t live_allocations() const { return live_allocations_; }

  [[nodiscard]] int number() const override { return number_; }
  [[nodiscard]] std::string name() const override { return "an emulated GPU"; }
  [[nodiscard]] std::string pci_address() const override { return pci_address_; }
  [[nodiscard]] std::byte* allocate(Memory memory, std::size_t size_bytes) override;
  void free(Memory memory, std::byte* data) noexcept override;
  [[nodiscard]] Event create_event() override;
  void destroy_event(Event event) noexcept override;
  [[nodiscard]] Stream copy_stream() const override { return copy_stream_; }
  void copy_to_device(Stream stream, std::byte* to, const std::byte* from,
                      std::size_t size_bytes) override;
  void widen(Stream stream, const Widening& widening) override;
  void record(Stream stream, Event event) override;
  void wait(Stream stream, Event event) override;
  void synchronize(Event event) override;
  void synchronize_device() override;

 private:
  class Queue;
  [[nodiscard]] Queue& queue_of(Stream stream) const;

  std::chrono::microseconds copy_delay_;
  int number_;
  std::string pci_address_;
  std::atomic<std::size_t> live_allocations_ = 0;
  std::atomic<std::size_t> copied_bytes_ = 0;
  std::mutex mutex_;
  std::list<Queue> queues_;
  Stream default_stream_;
  Stream copy_stream_;
};

// A host's GPUs, in the order of their numbers.
class EmulatedGpus final : public Gpus {
 public:
  explicit EmulatedGpus(std::vector<std::shared_ptr<Accelerator>> gpus) : gpus_(std::move(gpus)) {}

  [[nodiscard]] int count() const override { return static_cast<int>(gpus_.size()); }
  [[nodiscard]] std::shared_ptr<Accelerator> open(int number) const override {
    return gpus_.at(number);
  }

 private:
  std::vector<std::shared_ptr<Accelerator>> gpus_;
};

}  // namespace forebay
