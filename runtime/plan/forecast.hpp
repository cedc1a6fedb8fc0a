#pragma once

#include <optional>

#include "runtime/plan/placement.hpp"
#include "runtime/plan/speeds.hpp"

namespace forebay {

// The least that a warm epoch can take: the disk must read the data less the cache that the user
// gave, whatever the plan spends on a window. So the rate is at most repeat * B / (1 - C/N). It is
// 0 if the disk sets no such ceiling.
double ceiling_seconds(const Plan& plan, double disk_bytes_per_second);

struct Forecast {
  enum class Limit { none, disk, tier_writes, tier_reads, threads, trainer, window, decoding };

  double seconds;  // 0 if nothing that is modelled sets a limit.
  Limit limit;
  double least_first_seconds;  // Of an epoch that finds the cache empty.
  double trainer_seconds;
  double tier_written_bytes;
};

// What one record takes on one CPU.
struct RecordSeconds {
  double decoding = 0;     // At each draw.
  double shrinking = 0;    // Each time that it is read from the source.
  std::uint32_t cpus = 1;  // That share the work.
};

// A model of a warm epoch: of the disk, the trainer, the window between them, and the tier if its
// speed is known. It takes the CPUs to keep up with all but `images`. A pure function.
Forecast forecast_epoch(const Plan& plan, const DiskSpeed& disk,
                        const std::optional<TierSpeed>& tier, double step_seconds,
                        RecordSeconds images = {});

}  // namespace forebay
