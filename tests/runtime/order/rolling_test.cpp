#include <map>
#include <set>

#include "cache/slot_table.hpp"
#include "runtime/order/order.hpp"
#include "tests/support/files.hpp"
#include "tests/support/synthetic_index.hpp"

namespace forebay::test {
namespace {

std::vector<Draw> draws_of(const EpochOrder& order, std::uint64_t count) {
  std::vector<Draw> draws(count);
  order.draw(0, draws);
  return draws;
}

// The most visits that overlap.
std::int64_t most_held(const EpochOrder& order, std::uint64_t visits) {
  std::map<std::uint64_t, std::int64_t> changes;
  for (std::uint64_t number = 0; number < visits; ++number) {
    ++changes[order.visit(number).first_draw];
    --changes[order.visit(number).end_draw];
  }
  std::int64_t held = 0;
  std::int64_t most = 0;
  for (const auto& [draw, change] : changes) most = std::max(most, held += change);
  return most;
}

TEST(RollingOrder, DrawsEachRecordRepeatTimesWithinItsVisitsHoweverItIsRead) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const SyntheticIndex made(random_extents(random));
    const BlockLayout layout(made.index, 4096 + random() % 40'000);
    const BlockLayout cut(made.index, random() % 2 == 0 ? layout.block_bytes() : 50'000);
    const auto up_to = [&](std::uint64_t most) {
      return static_cast<std::uint32_t>(1 + random() % most);
    };
    const Roll roll{up_to(40), up_to(random() % 2 == 0 ? 2 : 20)};
    const std::uint32_t lanes = up_to(std::min<std::uint64_t>(made.index.records(), 4));
    const std::uint32_t repeat = up_to(3);
    std::vector<std::uint32_t> counts(made.index.records());
    std::uint64_t number = 0;
    for (const Share& share : deal_lanes(cut, roll.run_blocks, lanes, layout)) {
      std::uint64_t count = 0;
      for (const RecordRun& piece : share) count += piece.records * repeat;
      RollingLane lane{made.index, layout, share, number++, lanes, roll, repeat, seed, 1, 1};
      const auto by_block = make_rolling_order(lane);
      const std::vector<Draw> expected = draws_of(*by_block->epoch(3), count);
      lane.blocks_per_read = up_to(roll.run_blocks);
      const auto ordering = make_rolling_order(lane);
      const auto order = ordering->epoch(3);
      for (std::uint64_t place = 0; place < count; ++place) {
        Draw draw{};
        order->draw(place, {&draw, 1});
        ASSERT_EQ(draw.id, expected[place].id);
        ++counts.at(draw.id);
        ASSERT_EQ(draw.block, layout.block_at(made.index.extent(draw.id).offset));
        const Visit visit = order->visit(draw.visit);
        ASSERT_TRUE(visit.block == draw.block && visit.first_draw <= place &&
                    place < visit.end_draw);
      }
      for (std::uint64_t visit = 1; visit < share.size(); ++visit)
        ASSERT_LE(order->visit(visit - 1).first_draw, order->visit(visit).first_draw);
      ASSERT_LE(most_held(*order, share.size()), ordering->most_open_bytes());
    }
    ASSERT_THAT(counts, ::testing::Each(repeat));
  }
}

class RollingTest : public ::testing::Test {
 protected:
  std::unique_ptr<Ordering> rolling(Roll roll, std::uint64_t lane = 0, std::uint64_t lanes = 1) {
    return make_rolling_order({made_.index, layout_,
                               deal_lanes(layout_, roll.run_blocks, lanes, layout_)[lane], lane,
                               lanes, roll, 1, 1, 1, 1});
  }

  SyntheticIndex made_{even_extents(16'000, 4000)};
  BlockLayout layout_{made_.index, 64 * kKiB};  // 1,000 blocks of 16 records.
};

// By chance alone, 100 blocks would leave a gap of about 50.
TEST_F(RollingTest, TheOpenBlocksOfAllLanesLieEvenlyOverTheFile) {
  for (const std::uint64_t lanes : {1, 4}) {
    for (std::uint64_t epoch = 0; epoch < 20; ++epoch) {
      std::set<std::uint64_t> open{0, 999};
      for (std::uint64_t lane = 0; lane < lanes; ++lane) {
        const auto ordering = rolling({100 / lanes}, lane, lanes);
        const auto order = ordering->epoch(epoch);
        for (std::uint64_t number = 0; number < ordering->visits_per_epoch(); ++number) {
          const Visit visit = order->visit(number);
          if (visit.first_draw <= 8000 / lanes && 8000 / lanes < visit.end_draw)
            open.insert(visit.block);
        }
      }
      for (auto block = open.begin(); std::next(block) != open.end(); ++block)
        ASSERT_LT(*std::next(block) - *block, 35) << lanes << " lanes, epoch " << epoch;
    }
  }
}

TEST_F(RollingTest, CachedBlocksComeEvenlyThroughEachEpoch) {
  const SlotTable ranking(std::vector<std::uint64_t>(1000, 1));
  const auto ordering = rolling({32});
  for (std::uint64_t epoch = 0; epoch < 100; ++epoch) {
    const auto order = ordering->epoch(epoch);
    std::vector<double> hits(10);
    for (std::uint64_t number = 0; number < 1000; ++number)
      hits[number / 100] += ranking.slot_of(order->visit(number).block) < 500 ? 1 : 0;
    EXPECT_THAT(hits, ::testing::Each(::testing::DoubleNear(50, 15))) << epoch;
  }
}

TEST_F(RollingTest, ARecordComesAnywhereAndMeetsOtherRecordsInEachEpoch) {
  const auto ordering = rolling({50});
  std::set<std::uint64_t> tenths;
  std::set<BlockId> met;
  std::set<bool> precedes_neighbour;
  for (std::uint64_t epoch = 0; epoch < 100; ++epoch) {
    const std::vector<Draw> draws = draws_of(*ordering->epoch(epoch), 16'000);
    const auto place = std::ranges::find(draws, RecordId{5000}, &Draw::id);
    tenths.insert((place - draws.begin()) / 1600);
    met.insert(place[place == draws.begin() ? 1 : -1].block);
    precedes_neighbour.insert(place < std::ranges::find(draws, RecordId{5001}, &Draw::id));
  }
  EXPECT_EQ(tenths.size(), 10);
  EXPECT_GT(met.size(), 75);
  EXPECT_EQ(precedes_neighbour.size(), 2);
}

TEST_F(RollingTest, AnEpochsLastDrawsStillComeFromManyRuns) {
  for (const Roll roll : {Roll{48}, Roll{48, 16}}) {
    const std::vector<Draw> draws = draws_of(*rolling(roll)->epoch(0), 16'000);
    std::set<std::uint64_t> runs;
    for (const Draw& draw : std::span(draws).last(32)) runs.insert(draw.block / roll.run_blocks);
    EXPECT_GE(runs.size(), 10) << roll.run_blocks;
  }
}

// Seeded runs must repeat across machines and releases.
TEST_F(RollingTest, IsPinned) {
  const auto ids_in_the_middle = [](const Ordering& ordering) {
    std::vector<std::uint64_t> ids;
    for (const Draw& draw : draws_of(*ordering.epoch(2), 2004)) ids.push_back(draw.id);
    return std::vector(ids.begin() + 2000, ids.end());
  };
  EXPECT_THAT(ids_in_the_middle(*rolling({20})), ElementsAre(1295, 5713, 1697, 8298));
  EXPECT_THAT(ids_in_the_middle(*rolling({20, 3}, 1, 2)), ElementsAre(13513, 6908, 13507, 13104));
}

TEST(RollingOrder, AFewHugeRecordsDoNotEnlargeEveryRoom) {
  std::vector<Extent> extents;
  for (std::uint64_t id = 0, offset = 0; id < 4000; ++id) {
    extents.push_back({offset, id % 1000 == 500 ? 10 * kMiB : 4096});
    offset = extents.back().end();
  }
  EXPECT_EQ(usual_room_bytes({SyntheticIndex(extents).index, 64 * kKiB}), 64 * kKiB);
  EXPECT_EQ(usual_room_bytes({SyntheticIndex(even_extents(9, kMiB - 16)).index, 64 * kKiB}), kMiB);
}

}  // namespace
}  // namespace forebay::test
