#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "runtime/serve/tally.hpp"
#include "runtime/serve/trails.hpp"
#include "runtime/storage.hpp"

namespace forebay {

// Brings a job's blocks into its storage on demand, for a program that does its own reading. Where
// a loader has one schedule, this has any number of readers: those on a trail are read ahead for,
// and the others fill the resident set as they touch it. A block that it does not supply, for
// whatever reason, the reader takes from the source.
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
    bool lasts = false;  // Its memory never takes another block.

   private:
    friend class BlockServer;
    Hold(BlockServer& server, std::uint32_t block);

    BlockServer* server_ = nullptr;
    std::uint32_t block_ = 0;
  };

  // Called on the thread of run(); they must not call the server.
  struct Hooks {
    // Before the window at `data` takes other bytes. If it returns false, it never does.
    std::function<bool(std::uint32_t block, const std::byte* data)> leaving;
    // For the blocks of fill_later().
    std::function<void(std::uint32_t block, const std::byte* data)> arrived;
    // At the first failure to read.
    std::function<void()> failed;
  };

  // The references must outlive it, and `storage` has twins.
  BlockServer(const Job& job, Storage& storage, Tally& tally, Hooks hooks);

  // Reads for the others until stop(). Then it empties the window, so no Hold may be left.
  void run();
  void stop();

  // For a reader that jumps about. Blocks if the block belongs in the resident set and is not
  // there.
  [[nodiscard]] Hold touch(std::uint32_t block);
  // Has a resident block brought when there is nothing else to do.
  void fill_later(std::uint32_t block);

  [[nodiscard]] std::shared_ptr<Trail> open_trail();
  // Moves the trail, and blocks until `block`, which is that of the stance's visit, has come.
  [[nodiscard]] Hold follow(Trail& trail, const Stance& stance, std::uint32_t block);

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
    bool in_tier = false;
    bool lasts = false;
    bool awaited_by_hook = false;
    bool has_error = false;
    std::uint32_t reads_left = 0;
    const std::byte* data = nullptr;
    Clock::time_point left_since;
    std::optional<Clock::time_point> awaited_since;  // From another process.
  };

  [[nodiscard]] bool is_room_coming() const;
  void page_in(Lock& lock, Trail& trail);
  Hold hold_if_present(std::uint32_t block);
  Hold touch(Lock& lock, std::uint32_t block);

  // The rest is for the thread of run(). They let go of the lock for whatever is slow.
  void serve(Lock& lock);
  bool start_something(Lock& lock);
  // `trail` is null for a block that may go only to the resident set.
  void bring(Lock& lock, std::uint32_t block, Trail* trail);
  void read(std::uint32_t block, std::byte* into);
  void finish(const Reader::Finished& read);
  void arrive(std::uint32_t block);
  void fail(const std::string& cause);
  [[nodiscard]] bool is_best_left_to_page_cache(std::uint32_t block) const;

  const Job& job_;
  Storage& storage_;
  Tally& tally_;
  Hooks hooks_;
  std::uint64_t open_bytes_;

  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable progress_;
  std::vector<Entry> entries_;
  Shelf shelf_;
  Trails trails_;
  std::vector<std::uint32_t> entering_window_;  // Each is pinned while it is read.
  std::deque<std::uint32_t> asked_;
  std::deque<std::uint32_t> for_later_;
  std::unique_ptr<Reader> reader_;
  bool closing_ = false;
  bool stopped_ = false;  // Nothing more will be read.
  bool has_failed_ = false;
};

}  // namespace forebay
