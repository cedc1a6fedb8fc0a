#pragma once

#include <cstdint>

namespace forebay {

// Gives each of a file's runs a time in an epoch, such that those of any stretch of time lie evenly
// over the file: the time is the fractional part of the run's number times a step. Each key draws
// another step, so runs meet other runs in each epoch. Users' orders depend on every constant in
// it.
class Spread {
 public:
  // For `runs` that are dealt to `lanes` in turn. It is even within each lane, and over all of
  // them.
  Spread(std::uint64_t runs, std::uint64_t lanes, std::uint64_t key);

  // As a fraction of 2^64.
  [[nodiscard]] std::uint64_t time_of(std::uint64_t run) const { return run * step_ + start_; }

 private:
  std::uint64_t step_ = 0;
  std::uint64_t start_;
};

}  // namespace forebay
