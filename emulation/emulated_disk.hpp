#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "emulation/disk_model.hpp"

namespace forebay {

// Reads real files, and delivers the bytes when a DiskModel says they would arrive. Thread-safe.
class EmulatedDisk {
 public:
  // Called once, usually on the disk's thread, with the bytes or else an errno.
  using Reply = std::function<void(std::span<const std::byte> bytes, int error)>;

  struct Read {
    int fd;  // Open until the reply.
    Extent in_file;
    std::uint64_t file_start;  // Where the file lies on the disk.
    Reply reply;
  };

  struct Counters {
    DiskCounters disk;
    std::uint64_t late_replies = 0;  // Over 20 ms behind the model: the host did not keep up.
  };

  EmulatedDisk(const DiskProfile& profile, std::uint64_t size_bytes);
  // The destructor answers what is still waiting, at once.

  void submit(Read read);
  // For bytes that are in memory: it replies on the caller's thread, and no counter changes.
  static void serve_at_once(const Read& read);
  [[nodiscard]] Counters counters() const;

 private:
  void serve(const std::stop_token& stop);

  const Clock::time_point start_ = Clock::now();
  mutable std::mutex mutex_;
  std::condition_variable_any submitted_;
  DiskModel model_;
  std::unordered_map<std::uint64_t, Read> reads_;
  std::uint64_t next_id_ = 0;
  std::uint64_t late_replies_ = 0;
  std::jthread thread_;
};

}  // namespace forebay
