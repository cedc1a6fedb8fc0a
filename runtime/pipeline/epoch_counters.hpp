#pragma once

#include <cstdint>
#include <map>
#include <mutex>

namespace forebay {

// What the pipeline's threads did for one epoch. The bytes have EpochStats's meanings.
struct Work {
  std::uint64_t disk_bytes = 0;
  std::uint64_t hit_bytes = 0;
  std::uint64_t cache_read_bytes = 0;
  std::uint64_t cache_written_bytes = 0;
  std::uint64_t single_reads = 0;
  double starved_seconds = 0;  // That gatherers waited for the source, added up.

  Work& operator+=(const Work& more) {
    disk_bytes += more.disk_bytes;
    hit_bytes += more.hit_bytes;
    cache_read_bytes += more.cache_read_bytes;
    cache_written_bytes += more.cache_written_bytes;
    single_reads += more.single_reads;
    starved_seconds += more.starved_seconds;
    return *this;
  }
};

// Books work to the epoch that it serves, whenever it is done. Thread-safe.
class EpochCounters {
 public:
  void add(std::uint64_t epoch, const Work& work) {
    const std::lock_guard lock(mutex_);
    epochs_[epoch] += work;
  }

  [[nodiscard]] Work of(std::uint64_t epoch) const {
    const std::lock_guard lock(mutex_);
    const auto found = epochs_.find(epoch);
    return found == epochs_.end() ? Work{} : found->second;
  }

  void forget_before(std::uint64_t epoch) {
    const std::lock_guard lock(mutex_);
    epochs_.erase(epochs_.begin(), epochs_.lower_bound(epoch));
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::uint64_t, Work> epochs_;
};

}  // namespace forebay
