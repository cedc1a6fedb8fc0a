#pragma once

#include <optional>

#include "runtime/host/speeds.hpp"
#include "runtime/plan/outline.hpp"

namespace forebay {

// The least that a warm epoch can take: the time to read the bytes that do not stay cached.
inline double ceiling_seconds(const Plan& plan, double disk_bytes_per_second) {
  return static_cast<double>(plan.streamed_bytes) / disk_bytes_per_second;
}

struct Forecast {
  enum class Limit { none, disk, tier_writes, tier_reads, threads, trainer, window };

  double seconds;  // 0 if nothing that is modelled sets a limit.
  Limit limit;
  double least_first_seconds;  // Of an epoch that finds the cache empty.
  double trainer_seconds;
  double tier_written_bytes;
};

// A model of a warm epoch: of the disk, the trainer, the window between them, and the tier if its
// speed is known. It takes the CPUs to keep up. A pure function.
Forecast forecast_epoch(const Outline& outline, const DiskSpeed& disk,
                        const std::optional<TierSpeed>& tier, double step_seconds);

}  // namespace forebay
