#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <thread>

#include "runtime/job/block_memory.hpp"

namespace forebay {

// Checks a job's source for changes every second, since no read notices one while all blocks are
// cached. If a file has only a new ctime, what is cached of it is compared with it, which takes at
// most a fifth of the storage's time. It runs on its own thread, so slow storage blocks no caller.
// Thread-safe.
class ChangeWatch {
 public:
  // Both must outlive it.
  ChangeWatch(const Job& job, BlockCache& cache) : job_(job), cache_(cache) {}

  // Throws DataError once a change has been seen.
  void require_none() const {
    if (has_seen_.load(std::memory_order_acquire)) std::rethrow_exception(error_);
  }

 private:
  // A block that stays, and has records of touched files.
  struct Suspect {
    BlockId block;
    std::shared_ptr<const std::vector<Extent>> touched;  // Sorted.
    Clock::time_point since;
  };

  void watch(const std::stop_token& stop);
  void add_suspects(std::vector<Extent> touched);
  void compare_some();
  // These throw DataError if a touched record differs from its copy in `data`. The first is for
  // records that are bytes of the source, and the second for those that a FrameDecoder makes.
  void compare_stored(const Suspect& suspect, const std::byte* data);
  void compare_made(const Suspect& suspect, const std::byte* data) const;

  const Job& job_;
  BlockCache& cache_;
  std::deque<Suspect> suspects_;
  // Kept while there are suspects, so that a compressed shard is unpacked only once.
  std::optional<ExtentReader> reader_;
  std::exception_ptr error_;
  std::atomic<bool> has_seen_ = false;
  // Last, so that it is joined first.
  std::jthread thread_{[this](const std::stop_token& stop) { watch(stop); }};
};

}  // namespace forebay
