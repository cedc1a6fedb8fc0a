#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace forebay::computed {

// Decides whether all workers run at once, or one at a time. On a disk that seeks, workers that
// read at once undo each other's sequential reads. So if they mostly wait, it tries one alone for a
// moment, and keeps the quicker way. For one thread at a time.
class Throttle {
 public:
  struct Run {
    std::uint64_t phase;  // As it was when the run began.
    std::uint64_t records;
    double seconds;
    double cpu_seconds;
  };

  explicit Throttle(std::size_t workers) : workers_(workers) {}

  [[nodiscard]] std::size_t most_running() const { return is_alone_ ? 1 : workers_; }
  [[nodiscard]] std::uint64_t phase() const { return phase_; }

  void count(const Run& run) {
    if (run.phase != phase_ || workers_ == 1) return;
    sum_ = {phase_, sum_.records + run.records, sum_.seconds + run.seconds,
            sum_.cpu_seconds + run.cpu_seconds};
    const double seconds = sum_.seconds / static_cast<double>(most_running());
    if (seconds < phase_seconds_) return;
    rates_.at(is_alone_ ? 1 : 0) = static_cast<double>(sum_.records) / seconds;
    if (is_trial_) {
      const bool was_alone = std::exchange(is_alone_, rates_[1] > 1.25 * rates_[0]);
      patience_ = is_alone_ == was_alone ? kLeastPatience : std::min(4 * patience_, kMostPatience);
      is_trial_ = false;
      phase_seconds_ = patience_;
    } else if (is_alone_ || sum_.cpu_seconds < sum_.seconds / 3) {
      is_alone_ = !is_alone_;
      is_trial_ = true;
      phase_seconds_ = kTrialSeconds;
    }
    ++phase_;
    sum_ = {};
  }

 private:
  static constexpr double kTrialSeconds = 0.25;
  // Between trials.
  static constexpr double kLeastPatience = 8;
  static constexpr double kMostPatience = 300;

  std::size_t workers_;
  bool is_alone_ = false;
  bool is_trial_ = false;
  std::uint64_t phase_ = 0;
  double phase_seconds_ = 2 * kTrialSeconds;
  double patience_ = kLeastPatience;
  Run sum_{};
  std::array<double, 2> rates_{};  // Of all at once, and of one alone.
};

}  // namespace forebay::computed
