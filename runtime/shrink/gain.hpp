#pragma once

#include <optional>
#include <string>

#include "runtime/dataset/dataset.hpp"
#include "runtime/recipe/transform.hpp"

namespace forebay {

// What `shrink` would do for a job that does not set it, as a sample shows.
struct ShrinkGain {
  // `images` is the job's, if it decodes. nullopt if there is little to gain, or the sample cannot
  // be read.
  static std::optional<ShrinkGain> measure(const Dataset& dataset, const Options& options,
                                           const ImageTransform* images);

  // For a job that keeps so much of its data. With `is_for_disk`, it says what an epoch would read.
  [[nodiscard]] std::string describe(bool is_for_disk, std::uint64_t kept_bytes,
                                     std::uint64_t total_bytes) const;

  std::uint32_t side;
  double times_smaller;
  double times_quicker;  // To decode; 0 if the job does not.
};

}  // namespace forebay
