#pragma once

#include "runtime/job.hpp"

namespace forebay {

struct DiskSpeed {
  double bytes_per_second;
  double seek_seconds;
};

// The least that a warm epoch can take: the time to read the bytes that do not stay cached.
inline double ceiling_seconds(const Plan& plan, double disk_bytes_per_second) {
  return static_cast<double>(plan.streamed_bytes) / disk_bytes_per_second;
}

// A model of how long the disk is busy in a warm epoch of `job` under `plan`, seeks included.
double forecast_disk_seconds(const Job& job, const Plan& plan, const DiskSpeed& disk);

}  // namespace forebay
