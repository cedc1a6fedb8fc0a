#include "runtime/job/scan_spool.hpp"

#include <fcntl.h>

#include "forebay/error.hpp"
#include "runtime/job/resident_file.hpp"
#include "runtime/plan/described.hpp"

namespace forebay {
namespace {

// From its first page to its last.
Extent span_of(const BlockLayout& layout, BlockId block) {
  const std::span<const BlockExtent> extents = layout.extents(block);
  const std::uint64_t start = extents.front().pages.offset;
  return {start, extents.back().pages.end() - start};
}

}  // namespace

ScanSpool::ScanSpool(const Source& source, Context& context, bool may_use_cache)
    : source_(source), options_(context.options), platform_(context) {
  if (!context.medium->traits().is_shared) return;
  if (may_use_cache && context.directory) {
    cache_ = &*context.directory;
  } else {
    options_.cache_size = 0;
  }
}

void ScanSpool::start(const IndexBuilder& index) try {
  has_started_ = true;
  if (platform_.io.use_page_cache && source_.is_in_memory({0, std::min(source_.size(), 64 * kMiB)}))
    return;
  const std::uint64_t stride =
      divide_up(index.extent_at(index.records() - 1).end(), index.records());
  const DescribedData data{divide_up(source_.size(), stride), stride};
  Notes muted;
  const auto [workload, plan] = plan_described(data, options_, muted);
  if (plan.resident_bytes == 0) cache_ = nullptr;

  const std::uint64_t block_bytes = workload.blocks.block_bytes;
  if (cache_ != nullptr) {
    // Less the index, and the block that is in two places while it moves.
    limit_bytes_ = left_after(cache_->room_for("").bytes, round_up(8 * data.records) + block_bytes);
    limit_bytes_ = std::min(limit_bytes_, plan.resident_bytes + 2 * block_bytes);
    room_ = cache_->reserve_temporary(limit_bytes_);
    file_ = cache_->unnamed_file(0).fd;
  } else {
    limit_bytes_ =
        std::max(plan.dram_resident_bytes, std::min(plan.resident_bytes, options_.dram.bytes / 2));
    if (limit_bytes_ > 0) file_ = memory_file("forebay", 0);
  }
  const std::uint64_t staying =
      std::min(limit_bytes_, cache_ != nullptr ? plan.resident_bytes : limit_bytes_);
  share_ = static_cast<double>(staying) / static_cast<double>(workload.blocks.total_bytes);
  // Blocks share pages, and these are only estimates.
  if (share_ >= 1 && cache_ == nullptr) limit_bytes_ = round_up(source_.size());
  const std::uint64_t dram = options_.dram.bytes;
  const std::uint64_t scan_bytes = std::min(dram / 2, source_.read_ahead_bytes());
  if (cache_ == nullptr) limit_bytes_ = std::min(limit_bytes_, dram - scan_bytes);
  expected_blocks_ = static_cast<double>(workload.blocks.blocks);
  layout_.emplace(block_bytes);
} catch (const Error&) {
  close();  // If that matters to the job, its own plan will say so.
}

bool ScanSpool::should_stay(BlockId block) const {
  if (prefers_start(options_))
    return share_ >= 1 || static_cast<double>(block) < share_ * expected_blocks_;
  return static_cast<double>(cache_priority(block)) * 0x1p-64 < share_;
}

void ScanSpool::take(const IndexBuilder& index, std::uint64_t offset, Bytes pages) {
  if (!has_started_ && index.records() > 0) start(index);
  if (!file_ || !layout_) return;
  BlockLayout& layout = *layout_;
  while (layout.records() < index.records()) layout.append(index.extent_at(layout.records()));

  const std::uint64_t end = offset + pages.size();
  for (BlockId number = first_unfinished_; number < layout.size(); ++number) {
    const Extent span = span_of(layout, number);
    const bool is_open = number + 1 == layout.size();
    if (should_stay(number)) keep(span, offset, pages);
    // A record that is still being read will join that block, or start the next.
    if (is_open && (should_stay(number) || should_stay(BlockId(number + 1))))
      keep({span.end() - kPageBytes, end}, offset, pages);
    if (is_open || span.end() > end) continue;
    if (!should_stay(number)) discard(layout, number);
    first_unfinished_ = BlockId(number + 1);
  }

  if (end < source_.size() || !room_) return;
  // The index and the resident set are about to ask for its room.
  cache_->remove(room_->path.filename());
  room_.reset();
  soon_free_bytes_ = held_bytes_;
  cache_->count_as_free(soon_free_bytes_);
}

void ScanSpool::keep(Extent wanted, std::uint64_t offset, Bytes pages) {
  const auto last = held_.empty() ? held_.end() : std::prev(held_.end());
  const std::uint64_t start = std::max({wanted.offset, offset, held_.empty() ? 0 : last->second});
  const std::uint64_t end = std::min(wanted.end(), offset + pages.size());
  if (start >= end || held_bytes_ + end - start > limit_bytes_) return;
  if (write_at(file_.get(), start, pages.subspan(start - offset, end - start)) != 0) {
    limit_bytes_ = 0;
    return;
  }
  held_bytes_ += end - start;
  held_[last != held_.end() && last->second == start ? last->first : start] = end;
}

void ScanSpool::discard(const BlockLayout& layout, BlockId block) {
  const Extent span = span_of(layout, block);
  const std::uint64_t start = span.offset + kPageBytes;
  const std::uint64_t end = span.end() - kPageBytes;
  auto next = held_.upper_bound(start);
  if (next != held_.begin()) --next;
  while (start < end && next != held_.end() && next->first < end) {
    const auto [first, last] = *next++;
    if (last <= start) continue;
    held_.erase(first);
    if (first < start) held_[first] = start;
    if (last > end) held_[end] = last;
    const Extent hole{std::max(first, start), std::min(last, end) - std::max(first, start)};
    // Where that fails, the space comes back when the file is closed.
    ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                static_cast<off_t>(hole.offset), static_cast<off_t>(hole.size));
    held_bytes_ -= hole.size;
  }
}

bool ScanSpool::holds(Extent pages) const {
  const auto after = held_.upper_bound(pages.offset);
  return after != held_.begin() && std::prev(after)->second >= pages.end();
}

bool ScanSpool::copy(Extent pages, std::byte* to, Target target, ReadQueue& queue) const {
  std::vector<ReadQueue::Result> results;
  for (std::uint64_t done = 0; done < pages.size; done += results[0].count) {
    results.clear();
    queue.push({file_.get(),
                pages.offset + done,
                {to + done, std::min(kMiB, pages.size - done)},
                0,
                target});
    while (results.empty()) queue.collect(results, 1);
    if (results[0].count <= 0) return false;
  }
  return true;
}

void ScanSpool::empty_into(const Fetcher::Setup& setup) {
  if (held_.empty()) return close();
  const BlockLayout& layout = setup.layout;
  Fetcher fetcher(setup);
  // Through a queue, like any other fill, so that emulated NVRAM times it.
  const std::unique_ptr<ReadQueue> queue = platform_.io.make_queue();
  for (BlockId block{}; block < layout.size(); ++block) {
    if (std::ranges::all_of(layout.extents(block),
                            [&](const BlockExtent& e) { return holds(e.pages); })) {
      fetcher.copy_to_stay(block, [&](Extent pages, std::byte* to, Target target) {
        return copy(pages, to, target, *queue);
      });
    }
    discard(layout, block);
    setup.notes.progress("filling the cache, blocks", block + 1, layout.size());
  }
  close();
}

void ScanSpool::close() {
  if (room_) cache_->remove(room_->path.filename());
  if (cache_ != nullptr) cache_->count_as_freed(std::exchange(soon_free_bytes_, 0));
  room_.reset();
  file_ = UniqueFd();
  held_.clear();
  held_bytes_ = 0;
}

}  // namespace forebay
