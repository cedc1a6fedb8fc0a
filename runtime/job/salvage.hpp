#pragma once

#include "cache/work_lock.hpp"
#include "runtime/fetch/fetcher.hpp"
#include "runtime/job/earlier_blocks.hpp"
#include "runtime/job/job.hpp"

namespace forebay {

// Fills a new resident set from that of an earlier version of its dataset, so that only the files
// that were added or changed are read from the source. A file in the middle moves all the blocks
// after it, so they are made anew from the earlier ones' bytes.
//
// If the earlier set is outdated, or there is no room for both, it is freed as the new one fills.
class Salvage {
 public:
  // Null if the job's resident set exists, or the cache has nothing to make it from. The job needs
  // `needed_bytes` of the cache. Other jobs that ask wait until the result is destroyed. `job` must
  // outlive it. Throws Error.
  static std::unique_ptr<Salvage> prepare(const Job& job, std::uint64_t needed_bytes);

  Salvage(const Job& job, std::unique_ptr<WorkLock> lock, std::unique_ptr<EarlierIndex> earlier,
          CacheFile file, std::uint64_t freed_bytes);
  Salvage(const Salvage&) = delete;
  Salvage& operator=(const Salvage&) = delete;
  ~Salvage();

  // Makes each resident block of which the earlier set has at least half. Returns the bytes that it
  // read from the source.
  std::uint64_t fill(const Fetcher::Setup& setup);

 private:
  // The blocks to make, in order, each with the earlier blocks that it is the last to need.
  struct Step {
    BlockId block;
    std::vector<BlockId> last_needs{};
  };
  [[nodiscard]] std::vector<Step> plan_steps(const Fetcher::Setup& setup) const;
  void free(BlockId earlier_block);

  const Job& job_;
  std::unique_ptr<WorkLock> lock_;
  std::unique_ptr<EarlierIndex> earlier_;
  CacheFile file_;
  std::uint64_t freed_bytes_;  // 0 if the earlier set is to stay.
  Mapping mapping_;
  EarlierBlocks blocks_;
};

}  // namespace forebay
