#include "emulation/nvram_model.hpp"

#include <algorithm>

namespace forebay {
namespace {

Clock::rep ticks(Clock::time_point time) { return time.time_since_epoch().count(); }

}  // namespace

NvramModel::Charge NvramModel::load(std::span<const Range> ranges, Clock::time_point start) const {
  std::uint64_t bytes = 0;
  double thread_seconds = 0;
  for (const Range range : ranges) {
    const std::uint64_t size = in_granules(range);
    bytes += size;
    // The latency is the time to a range's first granule.
    thread_seconds +=
        profile_.latency_seconds +
        static_cast<double>(left_after(size, profile_.granule_bytes)) / profile_.thread_read_rate;
  }
  const double device_seconds = static_cast<double>(bytes) / profile_.read_rate;
  return {bytes, device_seconds, thread_seconds, book(device_seconds, start)};
}

std::uint32_t NvramModel::new_writer() const {
  return static_cast<std::uint32_t>(timeline_.writers_so_far++ % timeline_.writing_until.size());
}

NvramModel::Charge NvramModel::store(std::uint32_t writer, Range range,
                                     Clock::time_point start) const {
  std::atomic<Clock::rep>& own = timeline_.writing_until[writer];
  const auto others = std::ranges::count_if(timeline_.writing_until, [&](const auto& until) {
    return &until != &own && until > ticks(start - kSlack);
  });
  const std::uint64_t bytes = in_granules(range);
  const double device_seconds =
      static_cast<double>(bytes) / profile_.write_rate_with(static_cast<unsigned>(others) + 1);
  const Clock::time_point finished = book(device_seconds, start);
  own = ticks(std::max(finished, start));
  return {bytes, device_seconds, static_cast<double>(bytes) / profile_.write_rate, finished};
}

std::uint64_t NvramModel::in_granules(Range range) const {
  const auto address = reinterpret_cast<std::uintptr_t>(range.data());
  return range.empty() ? 0
                       : round_up(address + range.size(), profile_.granule_bytes) -
                             round_down(address, profile_.granule_bytes);
}

Clock::time_point NvramModel::book(double seconds, Clock::time_point start) const {
  Clock::rep free_at = timeline_.free_at;
  Clock::time_point finished;
  do {
    finished = std::max(Clock::time_point(Clock::duration(free_at)), start - kSlack) +
               duration_of(seconds);
  } while (!timeline_.free_at.compare_exchange_weak(free_at, ticks(finished)));
  return finished;
}

}  // namespace forebay
