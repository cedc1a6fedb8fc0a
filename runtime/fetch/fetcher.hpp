#pragma once

#include <deque>
#include <future>
#include <unordered_map>
#include <unordered_set>

#include "cache/block_cache.hpp"
#include "cache/window.hpp"
#include "formats/index/producer.hpp"
#include "io/queue/call_pool.hpp"

namespace forebay {

// Where a block lies in memory.
struct BlockAddress {
  std::byte* data = nullptr;  // Null if it has no room. Its records are then read singly.
  bool in_tier = false;
  bool stays = false;              // Otherwise it is in the window.
  std::uint32_t placed_bytes = 0;  // Its size, if that was sampled and it stays.
};

// The one way by which blocks enter memory: it claims a block, finds it room, reads it, has it
// produced, and hands it to the BlockCache to be sealed. Its clients differ only in what they ask
// for next. For one thread at a time, and a cache and a window serve one Fetcher at a time.
class Fetcher {
 public:
  // All of these must outlive it.
  struct Setup {
    const BlockLayout& layout;
    const Producer& producer;
    BlockCache& cache;
    Window& window;
    Medium& medium;
    Notes& notes;
    std::uint64_t buffer_bytes;  // For the reads of blocks that are not read in place.
  };

  enum class Status {
    present,
    reading,  // advance() will return an Arrival, which has the address.
    busy,     // Another process, or an earlier call, is filling it. Ask again.
    no_room,
  };
  struct Result {
    Status status;
    BlockAddress address{};
  };
  struct Arrival {
    std::uint64_t tag;
    BlockId block;
    std::exception_ptr error;  // An Error, or null.
    bool has_outgrown;         // It is larger than its room. Ask again: its size is known now.
    BlockAddress address;
  };

  // Empties the window.
  explicit Fetcher(const Setup& setup);
  ~Fetcher() { cancel(); }

  // Fetches a block to its slot, if it has one. A cached block is checked at its first use, which
  // reads all of it. The status is `no_room` if the process that is filling the slot has stalled.
  [[nodiscard]] Result fetch_to_stay(BlockId block, std::uint64_t tag);
  // Fetches a block to the window. It takes at least `room_bytes` until release(), even on failure.
  [[nodiscard]] Result fetch_to_window(BlockId block, std::uint64_t tag,
                                       std::uint64_t room_bytes = 0);
  void release(const BlockAddress& address) { setup_.window.free(address.data); }

  // Like fetch_to_stay(), for an in-place block whose pages the caller has: `copy` must fill `to`
  // with `pages` of the source, or return false.
  using Copy = std::function<bool(Extent pages, std::byte* to, Target target)>;
  void copy_to_stay(BlockId block, const Copy& copy);

  // Whether more reads would help to keep the storage busy.
  [[nodiscard]] bool wants_more() const {
    return pending_bytes_ < setup_.producer.most_pending_bytes() &&
           pending_bytes_ + decoding_bytes_ < setup_.producer.most_held_bytes();
  }
  [[nodiscard]] bool is_idle() const { return pending_.empty() && decoding_.empty(); }
  [[nodiscard]] bool has_read() const { return started_ > 0; }
  [[nodiscard]] bool is_too_large_to_stay(BlockId block) const {
    return too_large_to_stay_.contains(block);
  }
  // Returns the blocks that have arrived, valid until the next call. If
  // `waits`, it first waits for some read to advance.
  std::span<const Arrival> advance(bool waits);
  // Waits for the reads under way, and gives up the claims on their blocks.
  void cancel();

 private:
  struct Pending {
    std::uint64_t tag;
    BlockId block;
    BlockAddress address;
    std::uint64_t room_bytes;
    bool is_copied;  // By this thread, and not by the kernel.
    std::function<std::uint64_t()> finish;
    bool decodes;
    Clock::time_point start;
    // Where a block that will stay is made, if its size is only sampled.
    std::unique_ptr<std::byte[]> scratch;  // NOLINT(modernize-avoid-c-arrays): it is not zeroed.
  };
  // A block whose reads have ended.
  struct Decoding {
    Pending pending;
    std::future<std::uint64_t> size;
  };

  [[nodiscard]] std::uint64_t bytes_of(BlockId block) const;
  [[nodiscard]] Target target_of(bool in_tier) const;
  [[nodiscard]] bool is_worth_awaiting(BlockId block);
  Result start(BlockId block, std::uint64_t tag, BlockAddress address);
  void advance_decoding(bool waits);
  // False if the cache has no room for it.
  [[nodiscard]] bool move_from_scratch(Pending& pending, std::uint64_t size);
  Arrival finish(Pending& pending, std::uint64_t size, const std::exception_ptr& error);

  Setup setup_;
  ExtentReader reader_;
  std::unordered_map<std::uint64_t, Pending> pending_;  // By the reader's tag.
  std::uint64_t started_ = 0;
  std::uint64_t pending_bytes_ = 0;
  std::deque<Decoding> decoding_;
  std::uint64_t decoding_bytes_ = 0;
  std::optional<CallPool> decoders_;
  std::vector<Arrival> arrivals_;
  std::unordered_set<BlockId> filling_;                  // The pending blocks that will stay.
  std::unordered_map<BlockId, std::uint64_t> outgrown_;  // Their true sizes.
  std::unordered_set<BlockId> too_large_to_stay_;
  std::unordered_map<BlockId, Clock::time_point> awaited_;  // When each wait for a filler began.
  Clock::time_point last_awaited_came_;
};

}  // namespace forebay
