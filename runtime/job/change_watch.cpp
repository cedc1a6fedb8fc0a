#include "runtime/job/change_watch.hpp"

#include <pthread.h>

#include <condition_variable>

namespace forebay {
namespace {

constexpr double kBusySeconds = 0.25;  // Between sleeps of a second.
// A block that is not filled may have been read before the touch, and be on its way.
constexpr double kLongestFillSeconds = 30;

bool overlaps_any(std::span<const Extent> sorted, Extent extent) {
  const auto next = std::ranges::upper_bound(sorted, extent.offset, {}, &Extent::end);
  return next != sorted.end() && next->offset < extent.end();
}

}  // namespace

void ChangeWatch::watch(const std::stop_token& stop) try {
  ::pthread_setname_np(::pthread_self(), "forebay-changes");
  const Source& source = job_.dataset.source();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleep;
  while (
      !sleep.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
    source.require_unchanged();
    add_suspects(source.take_touched());
    if (!suspects_.empty()) compare_some();
  }
} catch (const std::exception&) {
  error_ = std::current_exception();
  has_seen_.store(true, std::memory_order_release);
}

void ChangeWatch::add_suspects(std::vector<Extent> touched) {
  if (touched.empty()) return;
  // A chmod of many files is noticed over many seconds, and must not cost a pass for each.
  if (touched.front().size >= job_.dataset.source().size()) suspects_.clear();
  std::ranges::sort(touched, {}, &Extent::offset);
  const auto sorted = std::make_shared<const std::vector<Extent>>(std::move(touched));
  const auto is_touched = [&](const BlockExtent& each) {
    return overlaps_any(*sorted, each.pages);
  };
  const BlockLayout& layout = job_.order.layout();
  for (BlockId block{}; block < layout.size(); ++block) {
    if (cache_.stays(block) && std::ranges::any_of(layout.extents(block), is_touched))
      suspects_.push_back({block, sorted, Clock::now()});
  }
}

void ChangeWatch::compare_some() {
  const auto start = Clock::now();
  for (auto left = suspects_.size(); left > 0 && seconds_since(start) < kBusySeconds; --left) {
    const Suspect suspect = suspects_.front();
    suspects_.pop_front();
    if (const std::byte* const data = cache_.find_filled(suspect.block)) {
      job_.batches.records.frames() != nullptr ? compare_made(suspect, data)
                                               : compare_stored(suspect, data);
    } else if (seconds_since(suspect.since) < kLongestFillSeconds) {
      suspects_.push_back(suspect);
    }
  }
  if (suspects_.empty()) reader_.reset();
}

void ChangeWatch::compare_made(const Suspect& suspect, const std::byte* data) const {
  const BlockLayout& layout = job_.order.layout();
  const Index& index = job_.dataset.index();
  std::vector<RecordId> ids = layout.records_in(suspect.block, index);
  std::erase_if(ids,
                [&](RecordId id) { return !overlaps_any(*suspect.touched, index.extent(id)); });
  job_.batches.records.open(kMiB)->read(
      ids.size(), [&](std::uint64_t i) { return index.extent(ids[i]); },
      [&](std::uint64_t i, Bytes now) {
        const Extent extent = index.extent(ids[i]);
        if (as_text(now) != as_text(layout.find_record(suspect.block, data, ids[i], extent)))
          throw_rewritten(job_.dataset.format().place_of(extent.offset).file);
      });
}

void ChangeWatch::compare_stored(const Suspect& suspect, const std::byte* data) {
  const BlockLayout& layout = job_.order.layout();
  const Index& index = job_.dataset.index();
  const BlockId block = suspect.block;
  std::vector<std::pair<std::uint64_t, Bytes>> pieces;  // With their offsets in the source.
  for (const RecordId id : layout.records_in(block, index)) {
    const Extent extent = index.extent(id);
    if (!overlaps_any(*suspect.touched, extent)) continue;
    const Bytes cached = layout.find_record(block, data, id, extent);
    for (std::uint64_t done = 0; done < cached.size(); done += Producer::kLongestPieceBytes) {
      pieces.emplace_back(
          extent.offset + done,
          cached.subspan(done, std::min(cached.size() - done, Producer::kLongestPieceBytes)));
    }
  }
  if (!reader_) reader_.emplace(job_.dataset.source(), kMiB);
  reader_->read(
      pieces.size(),
      [&](std::uint64_t i) {
        return Extent{pieces[i].first, pieces[i].second.size()};
      },
      [&](std::uint64_t i, Bytes now) {
        if (as_text(now) != as_text(pieces[i].second))
          throw_rewritten(job_.dataset.format().place_of(pieces[i].first).file);
      });
}

}  // namespace forebay
