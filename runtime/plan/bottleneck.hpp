#pragma once

#include <string>

#include "runtime/plan/placement.hpp"

namespace forebay {

// Where an epoch's time went, with the meanings that EpochStats has.
struct EpochTimes {
  double seconds = 0;
  double stall_seconds = 0;
  double source_seconds = 0;
  double disk_bytes = 0;
  double transform_seconds = 0;  // Of the stall, that spent waiting for the user's own transform.
  double tier_seconds = 0;       // For which an emulated tier was busy.
};

enum class Bottleneck { trainer, transform, tier, batches, cache, source };
Bottleneck find_bottleneck(const EpochTimes& times);

// What held the trainer back, and what to change: "decoding: the trainer waited…".
std::string describe_bottleneck(const EpochTimes& times, const Plan& plan);

// How to go faster when the disk is what holds a job back.
std::string advice_for_slow_disk(const Plan& plan);

}  // namespace forebay
