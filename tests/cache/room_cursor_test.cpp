#include "cache/room_cursor.hpp"

#include <gmock/gmock.h>

namespace forebay {
namespace {

TEST(RoomCursor, HandsOutEachByteOnce) {
  std::uint64_t word = 0;
  const RoomCursor shorter(word, 2 * kPageBytes);
  const RoomCursor longer(word, 3 * kPageBytes);
  shorter.start_from(kPageBytes);
  EXPECT_EQ(shorter.take(1024), kPageBytes);
  longer.start_from(kPageBytes);
  EXPECT_EQ(shorter.take(kPageBytes), std::nullopt);
  EXPECT_EQ(longer.take(kPageBytes), kPageBytes + 1024);
  EXPECT_EQ(shorter.free_bytes(), 0);
  EXPECT_EQ(longer.free_bytes(), kPageBytes - 1024);
}

TEST(RoomCursor, HandsOutNothingWhileItIsDamaged) {
  for (unsigned bit = 0; bit < 64; ++bit) {
    std::uint64_t word = RoomCursor::word_for(7 * kPageBytes) ^ std::uint64_t{1} << bit;
    const RoomCursor cursor(word, kGiB);
    EXPECT_EQ(cursor.take(256), std::nullopt);
    cursor.start_from(7 * kPageBytes);
    EXPECT_EQ(cursor.take(256), 7 * kPageBytes);
  }
}

}  // namespace
}  // namespace forebay
