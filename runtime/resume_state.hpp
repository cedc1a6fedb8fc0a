#pragma once

#include <string>
#include <string_view>

#include "runtime/job.hpp"

namespace forebay {

// Where a run stands, and all that decides its order. It is the same on every rank. Its JSON is a
// stored format, which docs/stored-formats.md describes.
class ResumeState {
 public:
  static constexpr std::size_t kLongestBytes = 64 * kMiB;

  // At the start of `job`. It sweeps the index.
  explicit ResumeState(const Job& job);
  // Throws OptionError.
  explicit ResumeState(std::string_view json);

  [[nodiscard]] std::string to_json() const;

  // `options` with this state's order, for as many ranks as they have. Throws OptionError if one of
  // them is stated and is not the state's, or if those ranks cannot share the lanes. One that has
  // its default value counts as stated only if `named` has it, with dashes.
  [[nodiscard]] Options applied_to(Options options, std::span<const std::string> named = {}) const;
  // Throws DataError unless it is of the job's dataset; or OptionError, if it lies outside its
  // epoch or the job's `sub-dataset-size` makes another cut.
  void require_fit(const Job& job) const;

  Position position;

 private:
  std::uint64_t fingerprint_ = 0;
  std::uint64_t records_ = 0;
  std::uint64_t global_batch_size_ = 0;
  Options order_;  // Only those that decide it, but for the batch size and the ranks.
};

}  // namespace forebay
