#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "forebay/loader.hpp"

namespace forebay {

// Adds up the figures that the pipeline's threads count; the Engine counts the others. Here
// `source_seconds` is a sum over all gatherers.
inline void add_work(EpochStats& total, const EpochStats& more) {
  total.disk_bytes += more.disk_bytes;
  total.hit_bytes += more.hit_bytes;
  total.cache_read_bytes += more.cache_read_bytes;
  total.cache_written_bytes += more.cache_written_bytes;
  total.single_reads += more.single_reads;
  total.source_seconds += more.source_seconds;
}

// Books work to the epoch that it serves, whenever it is done. Thread-safe.
class EpochCounters {
 public:
  void add(std::uint64_t epoch, const EpochStats& work) {
    const std::lock_guard lock(mutex_);
    add_work(epochs_[epoch], work);
  }

  [[nodiscard]] EpochStats of(std::uint64_t epoch) const {
    const std::lock_guard lock(mutex_);
    const auto found = epochs_.find(epoch);
    return found == epochs_.end() ? EpochStats{} : found->second;
  }

  void forget_before(std::uint64_t epoch) {
    const std::lock_guard lock(mutex_);
    epochs_.erase(epochs_.begin(), epochs_.lower_bound(epoch));
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::uint64_t, EpochStats> epochs_;
};

}  // namespace forebay
