#include "base/ring_allocator.hpp"

#include <gtest/gtest.h>

#include <random>

namespace forebay::test {
namespace {

TEST(RingAllocator, PiecesNeverOverlapAndFitAsPromised) {
  constexpr std::uint64_t kCapacity = 100;
  for (std::uint64_t largest = 1; largest <= 60; ++largest) {
    std::mt19937_64 random(largest);
    RingAllocator ring(kCapacity);
    std::deque<std::pair<std::uint64_t, std::uint64_t>> live;
    std::uint64_t used = 0;
    for (int step = 0; step < 2000; ++step) {
      const std::uint64_t size = 1 + random() % largest;
      if (const auto offset = ring.allocate(size)) {
        ASSERT_LE(*offset + size, kCapacity);
        for (const auto& [start, length] : live) {
          ASSERT_TRUE(*offset + size <= start || start + length <= *offset);
        }
        live.emplace_back(*offset, size);
        used += size;
      } else {
        ASSERT_GT(used + size, kCapacity - largest);
      }
      if (!live.empty() && random() % 3 == 0) {
        ring.free_oldest();
        used -= live.front().second;
        live.pop_front();
      }
    }
  }
}

}  // namespace
}  // namespace forebay::test
