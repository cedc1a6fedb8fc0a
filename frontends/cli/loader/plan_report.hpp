#pragma once

#include "runtime/job/job.hpp"
#include "runtime/plan/described.hpp"
#include "runtime/plan/forecast.hpp"

namespace forebay::cli {

// What `forebay plan` found.
struct Prediction {
  // One of these two is set: the job on this machine, or the data of all hosts together.
  const Job* job = nullptr;
  std::optional<DescribedData> described{};

  Plan plan;  // Of one host, as is the rest.
  DiskSpeed disk{};
  std::string rate_origin{};  // Where the disk's figures came from.
  std::string seek_origin{};
  std::optional<TierSpeed> tier;
  RecordSeconds images{};
  Forecast forecast{};
  double seconds_without_tier = 0;  // 0 if no tier is used, or nothing can be said.
  double listing_seconds = 0;       // Before each run; 0 if look-ups cost nothing.
  std::uint64_t hosts;
};

void print_prediction(const Prediction& prediction, const Notes& notes);
void print_prediction_json(const Prediction& prediction, const Notes& notes);

}  // namespace forebay::cli
