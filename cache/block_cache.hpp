#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "cache/resident_set.hpp"

namespace forebay {

// The blocks that stay cached: the first slots in the resident set, and the next in spare DRAM. For
// one thread at a time. A thread of its own commits filled blocks, and the destructor waits for it.
class BlockCache {
 public:
  struct Claim {
    std::span<std::byte> room;  // Empty if the block's size is sampled, and it must be filled.
    bool in_tier;
    bool must_fill;  // Then call filled() or abandon() once the reads have ended.
  };

  // `resident` may be null, and may hold other jobs' blocks too. Of the blocks in `table` that it
  // lacks, as many as fit stay in `dram`. `table` must outlive it.
  BlockCache(const SlotTable& table, std::unique_ptr<ResidentSet> resident, Mapping dram);
  ~BlockCache();

  // nullopt if the block does not stay, or is unavailable just now. The caller must not be filling
  // it.
  [[nodiscard]] std::optional<Claim> claim(BlockId block);
  // Finds room for a block that was claimed without any, now that it is made. Empty if too little
  // is left.
  [[nodiscard]] std::span<std::byte> make_room(BlockId block, std::uint64_t size_bytes);
  void filled(BlockId block);
  void abandon(BlockId block);
  // Whether claim() may soon grant a resident block that it has just refused.
  [[nodiscard]] bool is_on_its_way(BlockId block) const;
  // Makes is_on_its_way() false for each block that another process is filling now.
  void give_up_on_fillers();

  // These are for any thread.
  [[nodiscard]] bool is_resident(BlockId block) const {
    return resident_ && slot_in_set(block) < resident_->size();
  }
  [[nodiscard]] bool stays(BlockId block) const {
    return is_resident(block) || table_.slot_of(block) < end_in_dram_;
  }
  // Whether a resident block seems to have been filled.
  [[nodiscard]] bool is_sealed(BlockId block) const {
    return resident_->is_sealed(slot_in_set(block));
  }
  // Where a block that stays lies, if it has been filled and is intact; else null. It reads all of
  // a resident block.
  [[nodiscard]] const std::byte* find_filled(BlockId block);
  // Has the kernel evict a resident block's pages before others. It would otherwise favour them, as
  // they have been used, over the pages that are read ahead.
  void cool(BlockId block) const;
  // Blocks until `block` is not awaiting its commit.
  void await_commit(BlockId block);
  // Blocks until all blocks filled so far are committed. Warns if their file has been removed.
  void settle();

 private:
  [[nodiscard]] std::uint32_t slot_in_set(BlockId block) const {
    return resident_->table().slot_of(block);
  }
  [[nodiscard]] std::uint64_t slot_bytes(BlockId block) const {
    return table_.bytes(table_.slot_of(block), table_.slot_of(block) + 1);
  }
  [[nodiscard]] std::optional<Claim> claim_in_set(BlockId block);
  [[nodiscard]] std::optional<Claim> claim_in_dram(BlockId block);
  // Blocks that have no room yet are counted at their likely sizes, so that few are made in vain.
  [[nodiscard]] bool promise(BlockId block, std::uint64_t free_bytes);
  void withdraw_promise(BlockId block);
  void commit_filled_blocks();

  const SlotTable& table_;
  std::unique_ptr<ResidentSet> resident_;
  Mapping dram_;
  std::uint32_t first_in_dram_;  // Of the slots in `table_`.
  std::uint32_t end_in_dram_;
  std::uint64_t taken_dram_bytes_ = 0;  // By blocks whose sizes are sampled.
  std::unordered_map<BlockId, std::span<std::byte>> claimed_;
  std::unordered_set<BlockId> promised_;
  std::array<std::uint64_t, 2> promised_bytes_{};  // In DRAM, and in the resident set.
  std::unordered_set<BlockId> given_up_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::uint32_t> uncommitted_;  // Slots; the first is being committed.
  std::unordered_map<BlockId, const std::byte*> filled_in_dram_;
  bool is_look_wanted_ = false;
  bool closing_ = false;
  std::jthread committer_;  // Only one: NVRAM writes collapse under many writers.
};

}  // namespace forebay
