#pragma once

#include <cstdint>
#include <string_view>

namespace forebay {

// The parameters of an emulated disk. The defaults describe the benchmarks' disk.
struct DiskProfile {
  // Throws OptionError.
  static DiskProfile named(std::string_view name);

  // `share` is the position: 0 at the first byte, 1 at the last.
  [[nodiscard]] double rate_at(double share) const { return rate * (1 - share * slowdown); }
  // The rate of a read of the whole disk.
  [[nodiscard]] double mean_rate() const;

  std::string_view name = "reference";
  double rate = 150e6;  // In bytes a second, at the start.
  double slowdown = 0;  // The fraction of `rate` lost at the end, on the shortest tracks.
  double seek_seconds = 0.008;
  std::uint64_t buffer_bytes = 2'000'000;
  double latency_seconds = 0;   // Added to each reply, while the disk goes on to the next.
  std::uint64_t iops = 0;       // Reads of up to kIoBytes that it allows in a second; 0 for any.
  double metadata_seconds = 0;  // Like the latency, for each look-up, open and piece of a listing.

  static constexpr std::uint64_t kIoBytes = 256 << 10;
};

}  // namespace forebay
