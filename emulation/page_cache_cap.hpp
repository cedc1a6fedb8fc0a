#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "io/source.hpp"

namespace forebay {

// Decides which pages must leave the page cache to keep a mount within a cap. It evicts in FIFO
// order, since a file system is not told of cache hits.
class PageCacheCap {
 public:
  struct Range {
    std::uint64_t file;
    Extent pages;
  };

  explicit PageCacheCap(std::uint64_t cap_bytes) : cap_pages_(cap_bytes / kPageBytes) {}

  // Notes that `entered` is now cached, and returns what to drop.
  std::vector<Range> admit(const Range& entered);
  // Whether all of `range` has been admitted, and none of it dropped since.
  [[nodiscard]] bool holds(const Range& range) const;

 private:
  struct Arrival {
    Range range;
    std::uint32_t stamp;
  };

  void evict_oldest(std::vector<Range>& dropped);

  std::uint64_t cap_pages_;
  std::uint64_t cached_pages_ = 0;
  std::uint32_t last_stamp_ = 0;
  std::deque<Arrival> arrivals_;
  // For each page of each file, the stamp of its latest arrival, or 0 if it is not cached. A page
  // arrives twice if its reader dropped it in between.
  std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> stamps_;
};

}  // namespace forebay
