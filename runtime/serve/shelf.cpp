#include "runtime/serve/shelf.hpp"

#include <algorithm>

namespace forebay {

Shelf::Shelf(const BlockLayout& layout, std::uint64_t capacity_bytes, Evict evict)
    : layout_(layout),
      evict_(std::move(evict)),
      entries_(layout.blocks().size()),
      gaps_{{0, capacity_bytes}} {}

std::optional<std::uint64_t> Shelf::place(std::uint32_t block) {
  const std::uint64_t size = layout_.blocks()[block].size_bytes;
  const auto fits = [&](const auto& gap) { return gap.second - gap.first >= size; };
  auto gap = std::ranges::find_if(gaps_, fits);
  for (; gap == gaps_.end(); gap = std::ranges::find_if(gaps_, fits)) {
    if (unpinned_.empty()) return std::nullopt;
    evict_oldest();
  }
  const auto [start, end] = *gap;
  gaps_.erase(gap);
  if (start + size < end) gaps_.emplace(start + size, end);

  Entry& entry = entries_[block];
  entry.offset = start;
  if (entry.pins == 0) entry.in_unpinned = unpinned_.insert(unpinned_.end(), block);
  return start;
}

void Shelf::evict_unpinned() {
  while (!unpinned_.empty()) evict_oldest();
}

void Shelf::evict_oldest() {
  const std::uint32_t block = unpinned_.front();
  unpinned_.pop_front();
  std::uint64_t start = *std::exchange(entries_[block].offset, std::nullopt);
  std::uint64_t end = start + layout_.blocks()[block].size_bytes;
  if (!evict_(block)) return;

  if (auto after = gaps_.extract(end)) end = after.mapped();
  const auto next = gaps_.lower_bound(start);
  if (next != gaps_.begin() && std::prev(next)->second == start) start = std::prev(next)->first;
  gaps_[start] = end;
}

void Shelf::pin(std::uint32_t block) {
  Entry& entry = entries_[block];
  if (entry.pins++ == 0 && entry.offset) unpinned_.erase(entry.in_unpinned);
}

bool Shelf::unpin(std::uint32_t block) {
  Entry& entry = entries_[block];
  if (--entry.pins > 0 || !entry.offset) return false;
  entry.in_unpinned = unpinned_.insert(unpinned_.end(), block);
  return true;
}

}  // namespace forebay
