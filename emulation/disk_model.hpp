#pragma once

#include <cstdint>
#include <map>

#include "emulation/disk_profile.hpp"
#include "io/source.hpp"

namespace forebay {

struct DiskCounters {
  std::uint64_t requests = 0;
  std::uint64_t bytes = 0;  // Asked for.
  std::uint64_t seeks = 0;
  double busy_seconds = 0;
};

// Computes when a disk with one head would finish each read. It keeps no clock and moves no bytes.
//
// The head sweeps upwards, and returns to the lowest request when none lies ahead. It reads through
// a gap if that is quicker than a seek. Bytes that the head has just passed are served from the
// disk's buffer at no cost. While idle, the disk reads ahead by up to half the buffer.
class DiskModel {
 public:
  struct Served {
    std::uint64_t id;
    double finish_seconds;
  };

  // The disk is `size_bytes` long, and full.
  DiskModel(const DiskProfile& profile, std::uint64_t size_bytes)
      : profile_(profile), size_bytes_(size_bytes) {}

  void add(std::uint64_t id, Extent extent, double arrival_seconds);
  [[nodiscard]] bool idle() const { return waiting_.empty(); }
  // Serves the request that the elevator picks. The disk must not be idle.
  Served serve_next();

  [[nodiscard]] const DiskCounters& counters() const { return counters_; }

 private:
  struct Request {
    std::uint64_t id;
    Extent extent;
    double arrival_seconds;
  };

  [[nodiscard]] double rate_at(std::uint64_t offset) const;
  void read_ahead(double idle_seconds);
  // Moves the head over `extent`, and returns the time that takes.
  double pass(Extent extent);

  DiskProfile profile_;
  std::uint64_t size_bytes_;
  std::multimap<std::uint64_t, Request> waiting_;  // By offset.
  std::uint64_t head_ = 0;
  std::uint64_t asked_end_ = 0;     // The end of the requested bytes, without read-ahead.
  std::uint64_t buffer_start_ = 0;  // The buffer holds [buffer_start_, head_).
  double free_at_seconds_ = 0;
  DiskCounters counters_;
};

}  // namespace forebay
