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

  if (counters_.requests > 0) read_ahead(request.arrival_seconds - free_at_seconds_);
  double seconds = pass(request.extent);
  if (profile_.iops > 0) {
    const std::uint64_t ios = divide_up(request.extent.size, DiskProfile::kIoBytes);
    seconds = std::max(seconds, static_cast<double>(ios) / static_cast<double>(profile_.iops));
  }
  // From when the disk became free, not from now: the host's own delays must not add up.
  free_at_seconds_ = std::max(free_at_seconds_, request.arrival_seconds) + seconds;
  ++counters_.requests;
  counters_.bytes += request.extent.size;
  counters_.busy_seconds += seconds;
  return {request.id, free_at_seconds_ + profile_.latency_seconds};
}

double DiskModel::rate_at(std::uint64_t offset) const {
  return profile_.rate_at(
      std::min(1.0, static_cast<double>(offset) / static_cast<double>(size_bytes_)));
}

void DiskModel::read_ahead(double idle_seconds) {
  if (idle_seconds <= 0) return;
  head_ = std::min(head_ + static_cast<std::uint64_t>(idle_seconds * rate_at(head_)),
                   asked_end_ + profile_.buffer_bytes / 2);
}

double DiskModel::pass(Extent extent) {
  const auto transfer_seconds = [&](std::uint64_t bytes) {
    return static_cast<double>(bytes) / rate_at(extent.offset);
  };
  double seconds = 0;
  if (extent.offset < buffer_start_ ||
      transfer_seconds(left_after(extent.offset, head_)) > profile_.seek_seconds) {
    ++counters_.seeks;
    seconds = profile_.seek_seconds;
    head_ = asked_end_ = buffer_start_ = extent.offset;
  }
  seconds += transfer_seconds(left_after(extent.end(), head_));
  head_ = std::max(head_, extent.end());
  asked_end_ = std::max(asked_end_, extent.end());
  buffer_start_ = std::max(buffer_start_, left_after(asked_end_, profile_.buffer_bytes));
  return seconds;
}

}  // namespace forebay
