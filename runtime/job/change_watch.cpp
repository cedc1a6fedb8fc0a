#include "runtime/job/change_watch.hpp"

#include <pthread.h>

#include <condition_variable>

namespace forebay {
namespace {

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
    std::vector<Extent> touched = source.take_touched();
    if (touched.empty()) continue;
    std::ranges::sort(touched, {}, &Extent::offset);
    ExtentReader reader(source, kMiB);
    for (BlockId block{}; block < job_.order.layout().size() && !stop.stop_requested(); ++block)
      compare(block, touched, reader);
  }
} catch (const std::exception&) {
  error_ = std::current_exception();
  has_seen_.store(true, std::memory_order_release);
}

void ChangeWatch::compare(BlockId block, std::span<const Extent> touched,
                          ExtentReader& reader) const {
  const BlockLayout& layout = job_.order.layout();
  const Index& index = job_.dataset.index();
  const bool is_touched = std::ranges::any_of(
      layout.extents(block),
      [&](const BlockExtent& extent) { return overlaps_any(touched, extent.pages); });
  const std::byte* const data = is_touched ? cache_.find_filled(block) : nullptr;
  if (data == nullptr) return;

  std::vector<std::pair<std::uint64_t, Bytes>> pieces;  // With their offsets in the source.
  for (const RecordId id : layout.records_in(block, index)) {
    const Extent extent = index.extent(id);
    if (!overlaps_any(touched, extent)) continue;
    const Bytes cached = layout.find_record(block, data, id, extent);
    for (std::uint64_t done = 0; done < cached.size(); done += Producer::kLongestPieceBytes) {
      pieces.emplace_back(
          extent.offset + done,
          cached.subspan(done, std::min(cached.size() - done, Producer::kLongestPieceBytes)));
    }
  }
  reader.read(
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
