#include "base/ring_allocator.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <set>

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
        ring.free(live.front().first);
        used -= live.front().second;
        live.pop_front();
      }
    }
  }
}

TEST(RingAllocator, PiecesOfOneSizeFillItWhateverOrderTheyAreFreedIn) {
  std::mt19937_64 random(0);
  for (std::uint64_t size = 1; size <= 40; ++size) {
    RingAllocator ring(100);
    std::set<std::uint64_t> live;
    for (int step = 0; step < 2000; ++step) {
      const auto offset = ring.allocate(size);
      ASSERT_EQ(offset.has_value(), live.size() < 100 / size);
      ASSERT_TRUE(!offset ||
                  (*offset % size == 0 && *offset + size <= 100 && live.insert(*offset).second));
      while (!live.empty() && random() % 2 == 0)
        ring.free(live.extract(std::next(live.begin(),
                                         static_cast<std::ptrdiff_t>(random() % live.size())))
                      .value());
    }
  }
}

TEST(RingAllocator, AnyPiecesStayApartAndWithinItAsItShrinks) {
  std::mt19937_64 random(0);
  std::uint64_t capacity = 1000;
  RingAllocator ring(capacity);
  std::map<std::uint64_t, std::uint64_t> live;  // From start to end.
  for (int step = 0; step < 20'000; ++step) {
    const std::uint64_t size = 1 + random() % 60;
    if (const auto offset = ring.allocate(size)) {
      ASSERT_LE(*offset + size, capacity);
      for (const auto& [start, end] : live) ASSERT_TRUE(*offset + size <= start || end <= *offset);
      live[*offset] = *offset + size;
    }
    if (step % 100 == 0 && !live.empty())
      ring.shrink_to(capacity = std::max(capacity - 3, live.rbegin()->second));
    while (!live.empty() && random() % 2 == 0)
      ring.free(
          live.extract(std::next(live.begin(), static_cast<std::ptrdiff_t>(random() % live.size())))
              .key());
  }
  for (const auto& [start, end] : live) ring.free(start);
  EXPECT_EQ(ring.allocate(capacity), 0U);
}

}  // namespace
}  // namespace forebay::test
