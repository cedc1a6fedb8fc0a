#include "formats/computed/throttle.hpp"

#include <gmock/gmock.h>

namespace forebay::computed {
namespace {

// The records a second that ten minutes give, if one worker does so many alone, and so many beside
// the others.
double rate_with(double alone, double beside_others, double cpu_share) {
  constexpr std::size_t kWorkers = 8;
  constexpr std::uint64_t kRecords = 20;
  Throttle throttle(kWorkers);
  double records = 0;
  double clock = 0;
  for (; clock < 600; records += kRecords) {
    const auto running = static_cast<double>(throttle.most_running());
    const double seconds = kRecords / (running == 1 ? alone : beside_others);
    throttle.count({throttle.phase(), kRecords, seconds, cpu_share * seconds});
    clock += seconds / running;
  }
  return records / clock;
}

TEST(Throttle, RunsOneWorkerOnADiskThatSeeks) { EXPECT_GT(rate_with(1000, 30, 0.1), 990); }

TEST(Throttle, RunsAllOnADistantServer) { EXPECT_GT(rate_with(50, 50, 0.01), 8 * 49); }

TEST(Throttle, NeverHoldsBackWorkersThatCompute) {
  EXPECT_NEAR(rate_with(50, 50, 0.9), 8 * 50, 1e-3);
}

}  // namespace
}  // namespace forebay::computed
