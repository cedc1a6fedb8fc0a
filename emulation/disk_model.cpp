#include "emulation/disk_model.hpp"

#include <algorithm>

namespace forebay {

void DiskModel::add(std::uint64_t id, Extent extent, double arrival_seconds) {
  waiting_.emplace(extent.offset, Request{id, extent, arrival_seconds});
}

DiskModel::Served DiskModel::serve_next() {
  auto next = waiting_.lower_bound(buffer_start_);
  if (next == waiting_.end()) next = waiting_.begin();
  const Request request = next->second;
  waiting_.erase(next);

  const double seconds = pass(request.extent);
  // From when the disk became free, not from now: the host's own delays must not add up.
  free_at_seconds_ = std::max(free_at_seconds_, request.arrival_seconds) + seconds;
  ++counters_.requests;
  counters_.bytes += request.extent.size;
  counters_.busy_seconds += seconds;
  return {request.id, free_at_seconds_};
}

double DiskModel::pass(Extent extent) {
  const auto transfer_seconds = [&](std::uint64_t bytes) {
    return static_cast<double>(bytes) / profile_.bytes_per_second;
  };
  double seconds = 0;
  if (extent.offset < buffer_start_ ||
      transfer_seconds(left_after(extent.offset, head_)) > profile_.seek_seconds) {
    ++counters_.seeks;
    seconds = profile_.seek_seconds;
    head_ = buffer_start_ = extent.offset;
  }
  seconds += transfer_seconds(left_after(extent.end(), head_));
  head_ = std::max(head_, extent.end());
  buffer_start_ = std::max(buffer_start_, left_after(head_, profile_.buffer_bytes));
  return seconds;
}

}  // namespace forebay
