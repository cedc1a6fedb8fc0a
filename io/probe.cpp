#include "io/probe.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "io/extent_reader.hpp"

namespace forebay {
namespace {

struct Enough {};

}  // namespace

double probe_sequential_rate(const Source& source) {
  constexpr double kEnoughSeconds = 0.25;
  constexpr std::uint64_t kStepsInFlight = 8;
  const std::uint64_t step = std::clamp(round_down(source.size() / 64), kPageBytes, 2 * kMiB);
  const std::uint64_t steps = divide_up(source.size(), step);
  // The clock starts after the seek and the buffer's first page faults.
  const std::uint64_t untimed = steps > 2 * kStepsInFlight ? kStepsInFlight : 0;

  auto start = Clock::now();
  double seconds = 0;
  std::uint64_t bytes = 0;
  try {
    ExtentReader(source, kStepsInFlight * step)
        .read(
            steps,
            [&](std::uint64_t i) {
              return Extent{i * step, std::min(step, source.size() - i * step)};
            },
            [&](std::uint64_t i, std::span<const std::byte> piece) {
              if (i < untimed) {
                start = Clock::now();
                return;
              }
              bytes += piece.size();
              seconds = seconds_since(start);
              if (seconds > kEnoughSeconds) throw Enough{};
            });
  } catch (const Enough&) {
    // Reading more of the file would not improve the estimate.
  }
  return static_cast<double>(bytes) / seconds;
}

SeekTimes probe_seek_times(const Source& source) {
  constexpr std::uint64_t kTogether = 16;
  std::array<double, 7> seconds{};
  ExtentReader reader(source, kTogether * ExtentReader::buffer_bytes_for(1));
  // Backwards, so that nothing reads ahead for us.
  for (std::size_t i = seconds.size(); i-- > 0;) {
    const auto start = Clock::now();
    reader.copy({source.size() / seconds.size() * i, 1});
    seconds[i] = seconds_since(start);
  }
  std::sort(seconds.begin(), seconds.end());
  const double alone = seconds[seconds.size() / 2];

  // A head serves reads in turn, but the latencies of a network or of flash overlap.
  // The quicker of two rounds, since one may lose its CPU.
  double together = HUGE_VAL;
  for (std::uint64_t round = 1; round <= 2; ++round) {
    const std::uint64_t stride = source.size() / kTogether;
    const auto start = Clock::now();
    reader.read(
        kTogether,
        [&](std::uint64_t i) {
          return Extent{stride * i + stride * round / 3, 1};
        },
        [](std::uint64_t /*i*/, std::span<const std::byte> /*piece*/) {});
    together = std::min(together, seconds_since(start));
  }
  return {alone, std::clamp((together - alone) / (kTogether - 1), 0.0, alone), reader.bytes_read()};
}

}  // namespace forebay
