#include "emulation/page_cache_cap.hpp"

#include <algorithm>
#include <span>

namespace forebay {

std::vector<PageCacheCap::Range> PageCacheCap::admit(const Range& entered) {
  last_stamp_ = std::max(1U, last_stamp_ + 1);
  std::vector<std::uint32_t>& stamps = stamps_[entered.file];
  const std::uint64_t end = entered.pages.end() / kPageBytes;
  if (stamps.size() < end) stamps.resize(end);
  for (std::uint64_t page = entered.pages.offset / kPageBytes; page < end; ++page) {
    if (stamps[page] == 0) ++cached_pages_;
    stamps[page] = last_stamp_;
  }
  arrivals_.push_back({entered, last_stamp_});

  std::vector<Range> dropped;
  while (cached_pages_ > cap_pages_) evict_oldest(dropped);
  return dropped;
}

bool PageCacheCap::holds(const Range& range) const {
  const auto file = stamps_.find(range.file);
  if (file == stamps_.end() || file->second.size() < range.pages.end() / kPageBytes) return false;
  const auto stamps = std::span(file->second)
                          .subspan(range.pages.offset / kPageBytes, range.pages.size / kPageBytes);
  return std::ranges::count(stamps, 0) == 0;
}

void PageCacheCap::evict_oldest(std::vector<Range>& dropped) {
  const auto [range, stamp] = arrivals_.front();
  arrivals_.pop_front();
  std::vector<std::uint32_t>& stamps = stamps_[range.file];
  for (std::uint64_t offset = range.pages.offset; offset < range.pages.end();
       offset += kPageBytes) {
    if (stamps[offset / kPageBytes] != stamp) continue;
    stamps[offset / kPageBytes] = 0;
    --cached_pages_;
    if (dropped.empty() || dropped.back().file != range.file ||
        dropped.back().pages.end() != offset) {
      dropped.push_back({range.file, {offset, 0}});
    }
    dropped.back().pages.size += kPageBytes;
  }
}

}  // namespace forebay
