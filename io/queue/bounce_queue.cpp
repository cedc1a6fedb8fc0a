#include <algorithm>
#include <array>
#include <deque>

#include "base/posix.hpp"
#include "base/units.hpp"
#include "io/queue/read_queue.hpp"

namespace forebay {
namespace {

// Enough to keep a disk busy. Buffers take no memory until they are used.
constexpr std::uint64_t kBuffers = 8;
constexpr std::uint64_t kBufferBytes = kMiB;

class BounceQueue final : public ReadQueue {
 public:
  explicit BounceQueue(std::unique_ptr<ReadQueue> queue) : queue_(std::move(queue)) {
    for (std::uint64_t i = 0; i < kBuffers; ++i) free_.push_back(memory_.data() + i * kBufferBytes);
  }

  void push(const Call& call) override {
    waiting_.push_back(call);
    start_waiting();
  }

  void collect(std::vector<Result>& results, unsigned at_least) override {
    const std::size_t first = results.size();
    queue_->collect(results, at_least);
    for (const auto [id, count] : std::span(results).subspan(first)) {
      const Bounce bounce = std::exchange(bounces_.at(id), {});
      if (bounce.buffer == nullptr) continue;
      std::copy_n(bounce.buffer, std::max<std::int64_t>(count, 0), bounce.into);
      free_.push_back(bounce.buffer);
    }
    start_waiting();
  }

 private:
  struct Bounce {
    std::byte* buffer = nullptr;
    std::byte* into = nullptr;
  };

  // Calls start in order, even if they need no buffer; otherwise a disk would seek.
  void start_waiting() {
    for (; !waiting_.empty(); waiting_.pop_front()) {
      Call call = waiting_.front();
      if (call.target == Target::paged_file) {
        if (free_.empty()) return;
        bounces_.at(call.id) = {free_.back(), call.into.data()};
        call.into = {free_.back(), std::min(call.into.size(), kBufferBytes)};
        free_.pop_back();
      }
      queue_->push(call);
    }
  }

  Mapping memory_ = Mapping::for_reads(kBuffers * kBufferBytes);
  std::unique_ptr<ReadQueue> queue_;
  std::vector<std::byte*> free_;
  std::deque<Call> waiting_;
  std::array<Bounce, kDepth> bounces_;  // By id.
};

}  // namespace

std::unique_ptr<ReadQueue> bounce_paged_files(std::unique_ptr<ReadQueue> queue) {
  return std::make_unique<BounceQueue>(std::move(queue));
}

}  // namespace forebay
