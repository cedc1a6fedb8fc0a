#include "emulation/emulated_gpu.hpp"

#include <condition_variable>
#include <cstring>
#include <deque>
#include <future>
#include <thread>

namespace forebay {
namespace {

// An event is a future for its latest record() call; invalid if it was never recorded.
using Point = std::shared_future<void>;

Point& point_of(Accelerator::Event event) { return *static_cast<Point*>(event); }

void reach(const Point& point) {
  if (point.valid()) point.wait();
}

}  // namespace

// Runs its work in order, and all of it before it is destroyed.
class EmulatedGpu::Queue {
 public:
  Point push(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    changed_.notify_one();
    return work_.emplace_back(std::move(work)).get_future();
  }

 private:
  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return !work_.empty(); })) {
      std::packaged_task<void()> task = std::move(work_.front());
      work_.pop_front();
      lock.unlock();
      task();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::packaged_task<void()>> work_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

EmulatedGpu::EmulatedGpu(std::chrono::microseconds copy_delay, int number, std::string pci_address)
    : copy_delay_(copy_delay),
      number_(number),
      pci_address_(std::move(pci_address)),
      default_stream_(create_stream()),
      copy_stream_(create_stream()) {}

EmulatedGpu::~EmulatedGpu() = default;

Accelerator::Stream EmulatedGpu::create_stream() {
  const std::lock_guard lock(mutex_);
  return &queues_.emplace_back();
}

void EmulatedGpu::launch(Stream stream, std::function<void()> kernel) {
  queue_of(stream).push(std::move(kernel));
}

void EmulatedGpu::finish(Stream stream) {
  reach(queue_of(stream).push([] {}));
}

EmulatedGpu::Queue& EmulatedGpu::queue_of(Stream stream) const {
  return *static_cast<Queue*>(stream == nullptr ? default_stream_ : stream);
}

std::byte* EmulatedGpu::allocate(Memory /*memory*/, std::size_t size_bytes) {
  ++live_allocations_;
  return new std::byte[size_bytes]();
}

void EmulatedGpu::free(Memory /*memory*/, std::byte* data) noexcept {
  --live_allocations_;
  delete[] data;
}

Accelerator::Event EmulatedGpu::create_event() { return new Point; }

void EmulatedGpu::destroy_event(Event event) noexcept { delete &point_of(event); }

void EmulatedGpu::copy_to_device(Stream stream, std::byte* to, const std::byte* from,
                                 std::size_t size_bytes) {
  copied_bytes_ += size_bytes;
  launch(stream, [=, delay = copy_delay_] {
    std::this_thread::sleep_for(delay);
    std::memcpy(to, from, size_bytes);
  });
}

void EmulatedGpu::widen(Stream stream, const Widening& widening) {
  launch(stream, [widening, delay = copy_delay_] {
    std::this_thread::sleep_for(delay);
    for (std::size_t i = 0; i < widening.count; ++i) widening.apply_to(i);
  });
}

void EmulatedGpu::record(Stream stream, Event event) {
  point_of(event) = queue_of(stream).push([] {});
}

void EmulatedGpu::wait(Stream stream, Event event) {
  launch(stream, [point = point_of(event)] { reach(point); });
}

void EmulatedGpu::synchronize(Event event) { reach(point_of(event)); }

void EmulatedGpu::synchronize_device() {
  const std::lock_guard lock(mutex_);
  for (Queue& queue : queues_) finish(&queue);
}

}  // namespace forebay
