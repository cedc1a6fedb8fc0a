#pragma once

#include <atomic>
#include <bit>
#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <vector>

#include "runtime/fetch/fetcher.hpp"
#include "runtime/pipeline/stopped.hpp"

namespace forebay {

// All that the refill thread and the gatherers tell each other: two marks that move along the
// stream of draws.
//
//     ... gathered: blocks may go | ready: blocks are in place | still being read ...
//
// Waits throw Stopped after stop().
class Watermarks {
 public:
  // Keeps the addresses of `visits` consecutive visits, at least. No draw before `first_draw` is
  // wanted.
  Watermarks(std::uint64_t visits, std::uint64_t blocks, std::uint64_t first_draw)
      : addresses_(std::bit_ceil(visits)), staying_(blocks), gathered_(first_draw) {}

  [[nodiscard]] std::uint64_t visit_capacity() const { return addresses_.size(); }
  // Written before the visit's draws are ready, and read until they are gathered.
  [[nodiscard]] BlockAddress& address(std::uint64_t visit) {
    return addresses_[visit & (addresses_.size() - 1)];
  }

  // Where a block stays, once it is known to be there; for draws that have no visit.
  [[nodiscard]] BlockAddress staying_address(BlockId block) const {
    return staying_[block].is_set.load(std::memory_order_acquire) ? staying_[block].address
                                                                  : BlockAddress{};
  }
  void set_staying_address(BlockId block, BlockAddress address) {
    if (staying_[block].is_set) return;
    staying_[block].address = address;
    staying_[block].is_set = true;
  }

  // Draws below this can be gathered.
  [[nodiscard]] std::uint64_t ready() const { return ready_.load(std::memory_order_acquire); }
  void set_ready(std::uint64_t draw);
  // No more draws will become ready.
  void fail(std::exception_ptr error);
  // Blocks until `draw` is ready, or throws the error that keeps it from being.
  void wait_for_ready(std::uint64_t draw);

  // Draws below this will not be touched again.
  [[nodiscard]] std::uint64_t gathered() const { return gathered_.load(std::memory_order_acquire); }
  // Ranges may come in any order.
  void add_gathered(std::uint64_t first_draw, std::uint64_t end_draw);
  // For the refill thread alone.
  void wait_for_gathered(std::uint64_t end_draw);

  void stop();
  void throw_if_stopped() const {
    if (stopped_) throw Stopped{};
  }

 private:
  struct Staying {
    BlockAddress address;
    std::atomic<bool> is_set;
  };

  std::vector<BlockAddress> addresses_;
  std::vector<Staying> staying_;
  std::mutex mutex_;
  std::condition_variable more_ready_;
  std::condition_variable more_gathered_;
  std::atomic<std::uint64_t> ready_ = 0;
  std::atomic<std::uint64_t> gathered_;
  std::atomic<bool> stopped_ = false;
  std::map<std::uint64_t, std::uint64_t> gathered_early_;  // First draw to end, past the mark.
  std::uint64_t awaited_ = 0;
  std::exception_ptr error_;
};

}  // namespace forebay
