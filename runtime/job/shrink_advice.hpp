#pragma once

#include "runtime/job/job.hpp"
#include "runtime/shrink/gain.hpp"

namespace forebay {

// Says what `shrink` would gain. Its first answer reads a sample. For one thread at a time.
class ShrinkAdvice {
 public:
  // Both must outlive it.
  ShrinkAdvice(const Job& job, const Plan& plan) : job_(job), plan_(plan) {}

  // To append to the description of a bottleneck: the disk, or else decoding. Empty if `shrink`
  // would not help.
  [[nodiscard]] std::string operator()(bool is_for_disk) {
    const ImageTransform* const images = job_.batches.images.get();
    if (is_for_disk ? plan_.placement.streamed_bytes == 0 : images == nullptr) return "";
    if (!std::exchange(has_measured_, true))
      gain_ = ShrinkGain::measure(job_.dataset, job_.context.options, images);
    const std::uint64_t total_bytes = plan_.workload.blocks.total_bytes;
    const std::uint64_t kept_bytes = total_bytes - plan_.placement.streamed_bytes;
    return gain_ ? "; " + gain_->describe(is_for_disk, kept_bytes, total_bytes) : "";
  }

 private:
  const Job& job_;
  const Plan& plan_;
  bool has_measured_ = false;
  std::optional<ShrinkGain> gain_;
};

}  // namespace forebay
