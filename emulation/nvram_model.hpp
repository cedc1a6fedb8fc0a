#pragma once

#include <array>
#include <atomic>
#include <span>

#include "base/units.hpp"
#include "emulation/nvram_profile.hpp"

namespace forebay {

// Computes when an NVRAM device would finish each access. It keeps no clock and moves no bytes.
//
// Loads and stores spend one budget, the device's time, each at its own rate. That is why an even
// mix of the two gets half of Optane's read rate, as is measured on the real thing. Thread-safe.
class NvramModel {
 public:
  using Range = std::span<const std::byte>;

  // Sleeping threads wake late, so up to this much idle device time is credited to them.
  static constexpr std::chrono::milliseconds kSlack{4};

  // State shared by all users of one device. It starts zeroed, and has no locks, since a killed
  // process could leave one held.
  struct Timeline {
    std::atomic<Clock::rep> free_at;
    std::atomic<std::uint32_t> writers_so_far;
    std::array<std::atomic<Clock::rep>, 256> writing_until;  // By writer.
  };

  struct Charge {
    std::uint64_t bytes;         // In whole granules.
    double device_seconds;       // Device time used.
    double thread_seconds;       // The time one thread needs on an idle device.
    Clock::time_point finished;  // When the device finishes.
  };

  // `timeline` must outlive the model.
  NvramModel(const NvramProfile& profile, Timeline& timeline)
      : profile_(profile), timeline_(timeline) {}

  // One thread's loads, one after another, from `start` on.
  Charge load(std::span<const Range> ranges, Clock::time_point start) const;

  [[nodiscard]] std::uint32_t new_writer() const;
  // A store is slower the more writers have stores under way at `start`.
  Charge store(std::uint32_t writer, Range range, Clock::time_point start) const;

 private:
  [[nodiscard]] std::uint64_t in_granules(Range range) const;
  [[nodiscard]] Clock::time_point book(double seconds, Clock::time_point start) const;

  NvramProfile profile_;
  Timeline& timeline_;
};

}  // namespace forebay
