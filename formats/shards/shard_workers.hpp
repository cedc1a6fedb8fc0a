#pragma once

#include <atomic>
#include <thread>

#include "formats/shards/shard_index.hpp"

namespace forebay {

// Scans single files of a dataset, several at once where that hides latency. It hops over their
// records if the storage seeks faster than it would read them; the indexes are the same either way.
class ShardWorkers {
 public:
  // `kept_share` is how much of what is read would be kept for this host's use, and so is no waste.
  // `scan` must outlive it. Throws DataError.
  ShardWorkers(Scan& scan, const ShardScan& settings, double kept_share);

  [[nodiscard]] const Format& format() const { return scan_.format(); }
  [[nodiscard]] const Options& options() const { return scan_.options(); }
  [[nodiscard]] const ShardScan& settings() const { return *settings_; }
  [[nodiscard]] Scan::Reading reading() const { return reading_; }

  // Calls work(file) for each of `files`, a few of them ahead and on other threads, and then
  // take(file, result) on this one, in order. Throws what either throws.
  using Work = std::function<std::optional<ShardIndex>(std::size_t file)>;
  using Take = std::function<void(std::size_t file, const std::optional<ShardIndex>& result)>;
  void for_each(std::span<const std::size_t> files, const Work& work, const Take& take);

  // These are for `work`, on any thread. Its notes throw once it should end.
  [[nodiscard]] Mapping scan_alone(std::size_t file);
  [[nodiscard]] Notes& notes() { return notes_; }
  void count_read(std::uint64_t bytes) { bytes_read_ += bytes; }

 private:
  // Passes progress on only from the thread that made it.
  struct WorkerNotes final : Notes {
    explicit WorkerNotes(Notes& notes) : outer(notes) {}
    void progress(std::string_view task, std::uint64_t done, std::uint64_t total) override;

    Notes& outer;
    std::thread::id owner = std::this_thread::get_id();
    std::atomic<bool> is_cancelled = false;
  };

  Scan& scan_;
  std::unique_ptr<ShardScan> settings_;
  Scan::Reading reading_;
  std::size_t threads_ = 1;
  Options worker_options_;  // With a share of `dram`.
  WorkerNotes notes_{scan_.notes()};
  std::atomic<std::uint64_t> bytes_read_ = 0;
};

}  // namespace forebay
