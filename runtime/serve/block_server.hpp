#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "runtime/job/block_memory.hpp"
#include "runtime/serve/counters.hpp"
#include "runtime/serve/read_ahead.hpp"

namespace forebay {

// The shim's client of the Fetcher: it brings blocks in on demand, for a program that does its own
// reading. A sequential reader has a ReadAhead, and other readers fill the resident set as they
// touch it. If it does not supply a block, for whatever reason, the reader takes the bytes from the
// source.
//
// Thread-safe. Only run() uses descriptors.
class BlockServer {
 public:
  // A block in place. It stays there while this lives.
  class Hold {
   public:
    Hold() = default;
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

    explicit operator bool() const { return data != nullptr; }

    const std::byte* data = nullptr;  // Read-only, and in a shared mapping.
    bool in_tier = false;
    bool stays = false;  // Its memory never takes another block.

   private:
    friend class BlockServer;
    Hold(BlockServer& server, BlockId block);

    BlockServer* server_ = nullptr;
    BlockId block_{};
  };

  // Called on the thread of run(); they must not call the server.
  struct Hooks {
    // Called before the window at `data` is reused. If it returns false, that room is never reused.
    std::function<bool(BlockId block, const std::byte* data)> leaving;
    // For the blocks of fill_later().
    std::function<void(BlockId block, const std::byte* data)> arrived;
    // At the first failure to read.
    std::function<void()> failed;
  };

  // The references must outlive it, and `memory` has aliases.
  // A process that `may_vanish`, as a forked worker does by _exit, gets a block only once it is
  // sealed.
  BlockServer(const Job& job, const BlockMemory& memory, ShimCounters& counters, Hooks hooks,
              bool may_vanish);

  // Reads for the others until stop(). Then it empties the window, so no Hold may be left.
  void run();
  void stop();

  // For a reader that jumps about. Blocks if the block belongs in the resident set and is not
  // there.
  [[nodiscard]] Hold touch(BlockId block);
  // Has a resident block brought when there is nothing else to do.
  void fill_later(BlockId block);

  [[nodiscard]] std::shared_ptr<ReadAhead> open_read_ahead();
  // Moves the reader to `place`, and blocks until `block`, the block of that visit, has come.
  [[nodiscard]] Hold follow(ReadAhead& ahead, const ReaderPlace& place, BlockId block);

 private:
  using Lock = std::unique_lock<std::mutex>;
  enum class State : std::uint8_t {
    absent,
    asked,  // By touch().
    reading,
    present,
    filling_elsewhere,
    left,    // To the source, for a while.
    failed,  // For good.
  };
  struct Entry {
    State state = State::absent;
    bool awaited_by_hook = false;
    BlockAddress address{};
    Clock::time_point left_since;
  };

  [[nodiscard]] bool is_room_coming() const;
  void page_in(Lock& lock, ReadAhead& ahead);
  Hold touch(Lock& lock, BlockId block);

  // The rest is for the thread of run(). They let go of the lock for whatever is slow.
  void serve(Lock& lock);
  bool start_something(Lock& lock);
  // `ahead` is null for a block that may go only to the resident set.
  void bring(Lock& lock, BlockId block, ReadAhead* ahead);
  Fetcher::Result fetch_to_window(Lock& lock, BlockId block, ReadAhead& ahead);
  bool evict();
  void finish(const Fetcher::Arrival& arrival);
  void arrive(BlockId block);
  void fail(const std::string& cause);
  [[nodiscard]] bool is_best_left_to_page_cache(BlockId block) const;

  const Job& job_;
  const BlockMemory& memory_;
  ShimCounters& counters_;
  Hooks hooks_;
  bool may_vanish_;
  Fetcher fetcher_;

  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable progress_;
  std::vector<Entry> entries_;
  Pins pins_;
  ReadAheads read_aheads_;
  std::vector<BlockId> entering_window_;  // Each is pinned while it is read.
  std::deque<BlockId> asked_;
  std::deque<BlockId> for_later_;

  bool closing_ = false;
  bool stopped_ = false;  // Nothing more will be read.
  bool has_failed_ = false;
};

}  // namespace forebay
