#pragma once

#include <map>
#include <optional>

#include "base/text.hpp"
#include "formats/index/index_builder.hpp"
#include "runtime/fetch/fetcher.hpp"
#include "runtime/job/platform.hpp"

namespace forebay {

// Saves the first epoch from reading again what the scan has just read.
//
// Where a block lies in the resident set depends on the sizes of all blocks, which only the scan's
// end tells. So this class predicts the plan from the first records, spools the blocks that should
// stay to a sparse file, and moves them once they have slots. A block that it misses is read again.
class ScanSpool {
 public:
  // Both must outlive it. Unless it `may_use_cache`, it keeps only what will stay in DRAM.
  ScanSpool(const Source& source, Context& context, bool may_use_cache);
  ~ScanSpool() { close(); }

  // Called with the pages that the scan has read.
  void take(const IndexBuilder& index, std::uint64_t offset, Bytes pages);

  // Whether the spool takes space in the tier. The resident set must then grow only as it empties.
  [[nodiscard]] bool holds_tier() const { return cache_ != nullptr && held_bytes_ > 0; }

  // Fills what it can of the cache, and frees its space.
  void empty_into(const Fetcher::Setup& setup);

 private:
  void start(const IndexBuilder& index);
  [[nodiscard]] bool should_stay(BlockId block) const;
  void keep(Extent wanted, std::uint64_t offset, Bytes pages);
  // Frees a block's pages, except the first and last, which its neighbours may share.
  void discard(const BlockLayout& layout, BlockId block);
  [[nodiscard]] bool holds(Extent pages) const;
  bool copy(Extent pages, std::byte* to, Target target, ReadQueue& queue) const;
  void close();

  const Source& source_;
  Options options_;
  const Platform& platform_;
  CacheDirectory* cache_ = nullptr;  // Null unless blocks are to stay in it.
  bool has_started_ = false;
  UninheritedFd file_;             // With the source's offsets. None unless it is spooling.
  std::optional<CacheFile> room_;  // Reserves the spool's room in the cache, until the scan ends.
  std::uint64_t limit_bytes_ = 0;
  double share_ = 0;  // The share of the blocks that stay.
  double expected_blocks_ = 0;
  std::optional<BlockLayout> layout_;
  BlockId first_unfinished_{};
  std::map<std::uint64_t, std::uint64_t> held_;  // From start to end; none touch.
  std::uint64_t held_bytes_ = 0;
  std::uint64_t soon_free_bytes_ = 0;  // As the cache has been told.
};

}  // namespace forebay
