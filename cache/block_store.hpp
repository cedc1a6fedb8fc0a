#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "cache/resident_set.hpp"

namespace forebay {

// The blocks that stay: the best-ranked in the resident set, and the next in spare DRAM. For one
// thread at a time; a thread of its own does the flushing, which the destructor lets finish.
class BlockStore {
 public:
  struct Home {
    std::byte* data;
    bool in_tier;
    bool must_fill;  // Then call filled() or abandon() once the reads have ended.
  };

  // `resident` may be null. As many of the next blocks as fit stay in `dram`. `ranking` must
  // outlive it.
  BlockStore(const Ranking& ranking, std::unique_ptr<ResidentSet> resident, Mapping dram);
  BlockStore(const BlockStore&) = delete;
  BlockStore& operator=(const BlockStore&) = delete;
  ~BlockStore();

  // nullopt if the block has no home here, or none just now. A block that the
  // caller is still filling is not offered for filling again.
  [[nodiscard]] std::optional<Home> claim(std::uint32_t block);
  void filled(std::uint32_t block);
  void abandon(std::uint32_t block);
  // Of a resident block that claim() refused: whether it is worth asking again soon.
  [[nodiscard]] bool is_on_its_way(std::uint32_t block) const;

  // These are for any thread.
  [[nodiscard]] bool is_resident(std::uint32_t block) const {
    return ranking_.rank_of(block) < resident_blocks_;
  }
  // Whether a resident block seems to have been filled.
  [[nodiscard]] bool is_sealed(std::uint32_t block) const {
    return resident_->is_sealed(ranking_.rank_of(block));
  }
  // Blocks until `block` is not awaiting its commit; or, with nullopt, until none that is now.
  void await_commit(std::optional<std::uint32_t> block);

 private:
  void commit_filled_blocks();

  const Ranking& ranking_;
  std::unique_ptr<ResidentSet> resident_;
  std::uint32_t resident_blocks_;
  Mapping dram_;
  std::vector<bool> claimed_;  // By rank, for each block with a home.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::uint32_t> uncommitted_;  // Ranks; the first is being committed.
  bool closing_ = false;
  std::jthread committer_;  // Only one: NVRAM writes collapse under many writers.
};

}  // namespace forebay
