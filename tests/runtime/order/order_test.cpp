#include "runtime/order/order.hpp"

#include <set>

#include "cache/slot_table.hpp"
#include "runtime/order/permutation.hpp"
#include "tests/support/files.hpp"
#include "tests/support/synthetic_index.hpp"

namespace forebay::test {
namespace {

Share all_of(const BlockLayout& layout) { return deal_lanes(layout, 1, 1, layout)[0]; }

std::vector<Draw> all_draws(const EpochOrder& order, std::uint64_t count) {
  std::vector<Draw> draws(count);
  order.draw(0, draws);
  return draws;
}

std::vector<std::uint64_t> ids_of(const Ordering& ordering, std::uint64_t epoch,
                                  std::uint64_t count) {
  std::vector<std::uint64_t> ids;
  for (const Draw& draw : all_draws(*ordering.epoch(epoch), count)) ids.push_back(draw.id);
  return ids;
}

// All that the pipeline relies on.
void expect_contract(const Ordering& ordering, const Index& index, const BlockLayout& layout,
                     std::uint32_t repeat) {
  const auto order = ordering.epoch(3);
  const std::vector<Draw> draws = all_draws(*order, index.records() * repeat);
  std::vector<std::uint32_t> counts(index.records());
  for (std::uint64_t number = 0; number < draws.size(); ++number) {
    const Draw& draw = draws[number];
    ++counts.at(draw.id);
    ASSERT_LT(draw.visit, ordering.visits_per_epoch());
    const Visit visit = order->visit(draw.visit);
    ASSERT_EQ(draw.block, layout.block_at(index.extent(draw.id).offset));
    ASSERT_TRUE(visit.block == draw.block && visit.first_draw <= number && number < visit.end_draw);
    Draw alone{};
    order->draw(number, {&alone, 1});
    ASSERT_EQ(alone.id, draw.id);
  }
  EXPECT_THAT(counts, ::testing::Each(repeat));

  for (std::uint64_t first = 0; first < ordering.visits_per_epoch(); ++first) {
    ASSERT_TRUE(first == 0 || order->visit(first - 1).first_draw <= order->visit(first).first_draw);
    std::uint64_t bytes = 0;
    std::uint64_t end = first;
    for (; end < ordering.visits_per_epoch() &&
           order->visit(end).first_draw < order->visit(first).end_draw;
         ++end) {
      bytes += layout.blocks()[order->visit(end).block].cached_bytes;
    }
    ASSERT_LE(end - first, ordering.most_open_visits());
    ASSERT_LE(bytes, ordering.most_open_bytes());
  }
}

TEST(Permutation, IsOneToOneAtEverySize) {
  for (std::uint64_t size = 1; size < 1100; size += 1 + size / 50) {
    const Permutation permutation(size, size);
    std::set<std::uint64_t> seen;
    for (std::uint64_t place = 0; place < size; ++place) seen.insert(permutation(place));
    EXPECT_EQ(seen.size(), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
}

// Chi-squared tests, with five standard deviations of slack.
TEST(Permutation, SendsNeighboursAnywhereAlike) {
  for (const std::uint64_t size : {3, 12, 200}) {
    const std::uint64_t pairs = size * (size - 1);
    const std::uint64_t keys = std::max<std::uint64_t>(20'000, 10 * pairs);
    std::vector<double> counts(size * size);
    for (std::uint64_t key = 0; key < keys; ++key) {
      const Permutation permutation(size, key);
      ++counts[permutation(0) * size + permutation(1)];
    }
    const double expected = static_cast<double>(keys) / static_cast<double>(pairs);
    double chi_squared = 0;
    for (std::uint64_t cell = 0; cell < counts.size(); ++cell) {
      if (cell / size != cell % size)
        chi_squared += std::pow(counts[cell] - expected, 2) / expected;
    }
    EXPECT_LT(chi_squared,
              static_cast<double>(pairs) + 5 * std::sqrt(2 * static_cast<double>(pairs)))
        << size;
  }
}

TEST(Order, EveryOrderKeepsItsContract) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const SyntheticIndex made(random_extents(random));
    const BlockLayout layout(made.index, 4096 + random() % 100'000);
    const auto repeat = static_cast<std::uint32_t>(1 + random() % 3);
    const std::uint64_t sub_datasets = 1 + random() % layout.blocks().size();
    expect_contract(
        *make_sub_dataset_order(made.index, layout, all_of(layout), sub_datasets, repeat, seed),
        made.index, layout, repeat);
    expect_contract(*make_stored_order(made.index, layout, repeat), made.index, layout, repeat);
  }
}

class SubDatasetOrderTest : public ::testing::Test {
 protected:
  SyntheticIndex made_{even_extents(1000, 4000)};
  BlockLayout layout_{made_.index, 40 * kKiB};  // 100 blocks of 10 records.
};

TEST_F(SubDatasetOrderTest, EachSubDatasetTakesOneBlockFromEveryStretch) {
  const auto ordering = make_sub_dataset_order(made_.index, layout_, all_of(layout_), 5, 1, 0);
  const auto order = ordering->epoch(0);
  for (std::uint64_t number = 0; number < 100; ++number) {
    EXPECT_EQ(order->visit(number).block / 5, number % 20);
    EXPECT_EQ(order->visit(number).first_draw, number / 20 * 200);
  }
}

// By chance alone, their deviation would be 2 blocks of 20, and a window would need room for that.
TEST_F(SubDatasetOrderTest, AllFindAboutAsManyBlocksInACacheOfAnySize) {
  const SlotTable ranking(std::vector<std::uint64_t>(100, 1));
  const auto ordering = make_sub_dataset_order(made_.index, layout_, all_of(layout_), 5, 1, 0);
  for (std::uint32_t resident = 0; resident <= 100; ++resident) {
    const auto order = ordering->epoch(resident);
    std::vector<double> hits(5);
    for (std::uint64_t number = 0; number < 100; ++number)
      hits[number / 20] += ranking.slot_of(order->visit(number).block) < resident ? 1 : 0;
    EXPECT_THAT(hits, ::testing::Each(::testing::DoubleNear(resident / 5.0, 3))) << resident;
  }
}

TEST_F(SubDatasetOrderTest, ABlockComesAnywhereAndMeetsThoseOfOtherStretches) {
  const auto ordering = make_sub_dataset_order(made_.index, layout_, all_of(layout_), 5, 1, 0);
  std::vector<int> places(5);
  std::vector<int> meetings(100);
  for (std::uint64_t epoch = 0; epoch < 1000; ++epoch) {
    const auto order = ordering->epoch(epoch);
    std::uint64_t first = 0;
    while (order->visit(first).block != 0) first += 20;
    ++places[first / 20];
    for (std::uint64_t i = 1; i < 20; ++i) ++meetings[order->visit(first + i).block];
  }
  const auto about_200 = ::testing::AllOf(::testing::Gt(120), ::testing::Lt(280));
  EXPECT_THAT(places, ::testing::Each(about_200));
  EXPECT_THAT(std::span(meetings).subspan(5), ::testing::Each(about_200));
}

TEST_F(SubDatasetOrderTest, PassesRepeatTheRecordsButNotTheirOrder) {
  const auto ids =
      ids_of(*make_sub_dataset_order(made_.index, layout_, all_of(layout_), 5, 2, 0), 0, 400);
  const auto second = ids.begin() + 200;
  EXPECT_TRUE(std::is_permutation(ids.begin(), second, second));
  EXPECT_FALSE(std::equal(ids.begin(), second, second));
}

TEST_F(SubDatasetOrderTest, EpochsAndSeedsDrawOtherSubDatasets) {
  std::set<std::set<std::uint64_t>> first_sub_datasets;
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    for (std::uint64_t epoch = 0; epoch < 4; ++epoch) {
      const auto ids = ids_of(
          *make_sub_dataset_order(made_.index, layout_, all_of(layout_), 5, 1, seed), epoch, 200);
      first_sub_datasets.emplace(ids.begin(), ids.end());
    }
  }
  EXPECT_EQ(first_sub_datasets.size(), 16);
}

TEST_F(SubDatasetOrderTest, AFullShuffleDoesNotDependOnTheBlocks) {
  const BlockLayout other(made_.index, kMiB);
  EXPECT_EQ(
      ids_of(*make_sub_dataset_order(made_.index, layout_, all_of(layout_), 1, 1, 0), 0, 1000),
      ids_of(*make_sub_dataset_order(made_.index, other, all_of(other), 1, 1, 0), 0, 1000));
}

// Seeded runs must repeat across machines and releases.
TEST_F(SubDatasetOrderTest, IsPinned) {
  EXPECT_THAT(ids_of(*make_sub_dataset_order(made_.index, layout_, all_of(layout_), 5, 1, 1), 2, 6),
              ElementsAre(318, 269, 762, 853, 108, 761));
}

TEST(StoredOrder, AStrayRecordCostsAReadAndNotTheWindow) {
  std::vector<Extent> extents = even_extents(1000, 4000);
  std::swap(extents[5], extents[990]);
  const SyntheticIndex made(extents);
  const BlockLayout layout(made.index, 40 * kKiB);
  const auto ordering = make_stored_order(made.index, layout, 1);
  EXPECT_EQ(ordering->visits_per_epoch(), 102);
  EXPECT_EQ(ordering->most_open_visits(), 2);
}

}  // namespace
}  // namespace forebay::test
