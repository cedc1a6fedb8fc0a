#include "runtime/plan/plan.hpp"

#include "base/option_table.hpp"
#include "cache/resident_set.hpp"
#include "formats/datum/datum.hpp"
#include "runtime/order/order.hpp"
#include "runtime/plan/cut.hpp"
#include "tests/support/files.hpp"
#include "tests/support/synthetic_index.hpp"

namespace forebay::test {
namespace {

// A Job without the files.
struct Planned {
  Planned(const Index& index, Options stated, std::uint64_t sorted_classes = 0)
      : options(std::move(stated)),
        overheads(index, make_datum_decoder()->fields(), options),
        cut(choose_cut(cut_into(index, layout), sorted_classes, overheads, options, notes)),
        ranking(layout->block_sizes()),
        ordering(make_sub_dataset_order(index, *layout, deal_lanes(*layout, 1)[0], cut.sub_datasets,
                                        options.repeat, 0)) {
    require_workable_budgets(inputs(), stated_cache_bytes(options), 0);
    plan = make_plan(inputs(), {stated_cache_bytes(options)});
  }

  [[nodiscard]] PlanInputs inputs() const {
    return {options,
            cut.geometry,
            [this](std::uint32_t blocks) { return ranking.bytes(0, blocks); },
            ordering->most_open_bytes(),
            overheads,
            2};
  }

  [[nodiscard]] std::uint64_t tier_bytes() const {
    return (plan.resident_blocks > 0 ? ResidentSet::file_bytes(ranking, plan.resident_blocks) : 0) +
           (plan.window_in_tier ? plan.window_bytes : 0);
  }
  [[nodiscard]] std::uint64_t dram_bytes() const {
    return overheads.total_bytes(plan.ring_depth + 1, cut.geometry) +
           (plan.window_in_tier ? 0 : plan.window_bytes) +
           ranking.bytes(plan.resident_blocks, plan.resident_blocks + plan.dram_blocks);
  }

  QuietNotes notes;
  Options options;
  Overheads overheads;
  std::optional<BlockLayout> layout;
  Cut cut;
  Ranking ranking;
  std::unique_ptr<Ordering> ordering;
  Plan plan;
};

TEST(Plan, KeepsWithinAnyBudgetsOrNamesOnesThatWork) {
  int refusals = 0;
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const SyntheticIndex made(random_extents(random));
    const auto any_size = [&](unsigned least_bits, unsigned more_bits) {
      const std::uint64_t scale = std::uint64_t{1} << (least_bits + random() % more_bits);
      return scale + random() % scale;
    };
    Options options{.batch_size = static_cast<std::uint32_t>(any_size(0, 8)),
                    .repeat = static_cast<std::uint32_t>(any_size(0, 2)),
                    .cache = random() % 2 == 0 ? "named" : "",
                    .cache_size = any_size(12, 14),
                    .dram = any_size(14, 12),
                    .strategy = static_cast<Strategy>(random() % 4),
                    .threads = static_cast<std::uint32_t>(random() % 9)};
    if (options.threads == 0U) options.threads.reset();
    if (random() % 2 == 0) options.block_size = any_size(12, 6);
    if (random() % 2 == 0) options.sub_dataset_size = any_size(18, 6);
    const std::uint64_t classes = random() % 2 * 10;

    // Following the remedy works; `sliding` has two budgets, and so may need two.
    std::optional<Planned> planned;
    for (int remedies = 0; !planned; ++remedies) {
      try {
        planned.emplace(made.index, options, classes);
      } catch (const Error& error) {
        const std::string message = error.what();
        ASSERT_LT(remedies, options.strategy == Strategy::sliding ? 2 : 1) << message;
        const std::size_t least = message.find("at least ") + 9;
        options.set(message.substr(0, message.find(':')),
                    message.substr(least, message.find(',', least) - least));
        ++refusals;
      }
    }
    const Plan& plan = planned->plan;
    EXPECT_LE(planned->dram_bytes(), options.dram.bytes);
    EXPECT_LE(planned->tier_bytes(), stated_cache_bytes(options));
    EXPECT_TRUE(plan.streams());
    EXPECT_TRUE(plan.threads >= 1 && plan.batches_per_claim >= 1 &&
                plan.batches_per_claim <= plan.ring_depth);

    // The printed sizes give the same cut.
    options.block_size = planned->cut.geometry.block_bytes;
    options.sub_dataset_size = planned->cut.sub_dataset_bytes;
    EXPECT_EQ(Planned(made.index, options, classes).cut.sub_datasets, planned->cut.sub_datasets);
  }
  EXPECT_GT(refusals, 100);
}

class ReferencePlanTest : public ::testing::Test {
 protected:
  Planned plan(Strategy strategy, std::uint64_t sorted_classes = 0) {
    options_.strategy = strategy;
    return {made_.index, options_, sorted_classes};
  }

  SyntheticIndex made_{even_extents(20'000, 196'625)};
  Options options_{.batch_size = 32, .cache = "named", .cache_size = "2GB", .dram = "400MB"};
};

TEST_F(ReferencePlanTest, StrategiesPlaceBlocksAsNamedAndThoseWithACacheAgreeOnTheCut) {
  for (const Strategy strategy :
       {Strategy::automatic, Strategy::sliding, Strategy::fixed, Strategy::none}) {
    const Planned planned = plan(strategy);
    EXPECT_EQ(planned.cut.geometry.block_bytes, 16 * kMiB);
    EXPECT_EQ(planned.cut.sub_dataset_bytes, (strategy == Strategy::none ? 192 : 256) * kMiB);
    EXPECT_EQ(planned.plan.window_in_tier, strategy == Strategy::sliding);
    EXPECT_EQ(planned.plan.resident_blocks,
              strategy == Strategy::automatic || strategy == Strategy::fixed ? 120 : 0);
    EXPECT_NEAR(static_cast<double>(planned.tier_bytes()), strategy == Strategy::none ? 0 : 2e9,
                16e6);
  }
}

TEST_F(ReferencePlanTest, DramThatTwoSubDatasetsMissesLeaveKeepsBlocks) {
  const Plan half = plan(Strategy::automatic).plan;
  EXPECT_EQ(half.dram_blocks, 4);
  EXPECT_TRUE(half.streams());
  options_.cache_size = "1GB";
  const Planned quarter = plan(Strategy::automatic);
  EXPECT_EQ(quarter.plan.dram_blocks, 2);
  EXPECT_EQ(quarter.cut.sub_dataset_bytes, 192 * kMiB);
}

TEST_F(ReferencePlanTest, SubDatasetsGrowOnlyWhereThatCostsTheDiskNothing) {
  options_.order = Order::balanced;
  EXPECT_EQ(plan(Strategy::automatic).cut.blocks_each, 12);

  options_.order = Order::sub_dataset;
  options_.cache_size = "1600M";
  options_.dram = "64M";
  const Planned in_tier = plan(Strategy::automatic);
  EXPECT_TRUE(in_tier.plan.window_in_tier);
  EXPECT_EQ(in_tier.cut.blocks_each, 12);
}

TEST(Cut, ASlidingWindowIsNotCreditedWithHits) {
  const SyntheticIndex made(even_extents(2'700, 196'625));
  Options options{.batch_size = 32, .cache = "named", .cache_size = "320M", .dram = "400MB"};
  EXPECT_EQ(Planned(made.index, options).cut.blocks_each, 16);
  options.strategy = Strategy::sliding;
  EXPECT_EQ(Planned(made.index, options).cut.blocks_each, 12);
}

TEST_F(ReferencePlanTest, AHostKeepsHalfOfWhatItsWindowLeavesForTheNextDataset) {
  const Planned planned = plan(Strategy::automatic);
  PlanInputs inputs = planned.inputs();
  inputs.hosting = Hosting{.dram_bytes = 1024 * kMiB};
  const Plan hosted = make_plan(inputs, {stated_cache_bytes(options_)});
  EXPECT_GT(hosted.dram_blocks, 0);
  EXPECT_LE(hosted.window_bytes + 2 * hosted.dram_resident_bytes, 896 * kMiB);
}

TEST_F(ReferencePlanTest, ThreadsDoNotChangeTheCut) {
  options_.dram = "700M";
  const std::uint64_t bytes = plan(Strategy::automatic).cut.sub_dataset_bytes;
  options_.threads = 64;
  EXPECT_EQ(plan(Strategy::automatic).cut.sub_dataset_bytes, bytes);
}

TEST(Plan, UsesNoTierThatHasNoRoom) {
  std::mt19937_64 random(0);
  const SyntheticIndex made(random_extents(random));
  const Planned planned(made.index, {.order = Order::full, .strategy = Strategy::sliding});
  const auto ranked_bytes = [&](std::uint32_t blocks) { return planned.ranking.bytes(0, blocks); };
  EXPECT_FALSE(
      make_plan({planned.options, planned.cut.geometry, ranked_bytes, 0, planned.overheads, 2}, {})
          .uses_tier());
}

TEST_F(ReferencePlanTest, AutoMovesTheWindowToTheTierWhenDramIsShort) {
  options_.dram = "64M";
  const Planned planned = plan(Strategy::automatic);
  EXPECT_EQ(planned.cut.geometry.block_bytes, 16 * kMiB);
  EXPECT_TRUE(planned.plan.window_in_tier);
  EXPECT_GT(planned.plan.resident_blocks, 80);
  EXPECT_EQ(plan(Strategy::fixed).cut.geometry.block_bytes, kMiB * 2);
}

TEST_F(ReferencePlanTest, DataThatFitsDramStaysThereUnlessACacheIsNamed) {
  options_.dram = "8G";
  EXPECT_EQ(plan(Strategy::automatic).plan.resident_blocks, 120);
  EXPECT_EQ(plan(Strategy::automatic).plan.streamed_bytes, 0);
  options_.cache = "";
  EXPECT_EQ(plan(Strategy::automatic).plan.dram_blocks, 241);
}

TEST_F(ReferencePlanTest, SortedDataGetsThreeBlocksForEachClassOrAWarning) {
  for (const Strategy strategy : {Strategy::automatic, Strategy::fixed}) {
    const Planned planned = plan(strategy, 52);
    EXPECT_GE(planned.ordering->most_open_visits(), 52 * 3 * 3 / 4);
    EXPECT_THAT(planned.notes.warnings(), IsEmpty());
  }
  options_.dram = "30M";
  EXPECT_THAT(plan(Strategy::fixed, 52).notes.warnings(),
              ElementsAre(HasSubstr("sorted by class")));
}

TEST_F(ReferencePlanTest, SortedDataHasItsWindowWhereItCostsTheDiskLeast) {
  const Planned few = plan(Strategy::automatic, 10);
  EXPECT_EQ(few.cut.geometry.block_bytes, 8 * kMiB);
  EXPECT_FALSE(few.plan.window_in_tier);
  EXPECT_GE(few.ordering->most_open_visits(), 30);
  // Here DRAM would need blocks of 64K.
  options_.dram = "48M";
  const Planned many = plan(Strategy::automatic, 100);
  EXPECT_EQ(many.cut.geometry.block_bytes, 4 * kMiB);
  EXPECT_TRUE(many.plan.window_in_tier);
}

TEST(Cut, SortedDataJustOverOneSubDatasetIsNotHalved) {
  const SyntheticIndex made(even_extents(33 * 16, 65'000));
  const Planned planned(made.index, {.batch_size = 1, .block_size = "1M", .dram = "48M"}, 10);
  EXPECT_EQ(planned.cut.sub_datasets, 1);
  EXPECT_THAT(planned.notes.warnings(), IsEmpty());
}

TEST(Cut, ALargerCacheNeverLeavesSortedDataTooLittleMixed) {
  const SyntheticIndex made(even_extents(8'003, 4'096));
  for (std::uint64_t mib = 8; mib <= 40; ++mib) {
    const Options options{
        .batch_size = 16, .cache = "named", .cache_size = mib * kMiB, .dram = "3M"};
    EXPECT_THAT(Planned(made.index, options, 10).notes.warnings(), IsEmpty()) << mib;
  }
}

TEST(Overheads, TinyRecordsLeaveRoomForTheirOffsets) {
  std::vector<Extent> extents(2'500'000);
  for (std::size_t id = 0; id < extents.size(); ++id) extents[id] = {13 * id, 12};
  const SyntheticIndex made(extents);
  const Planned planned(made.index, {.dram = "16M", .strategy = Strategy::none});
  const std::uint64_t offsets = planned.plan.window_bytes / 13 * 5;
  EXPECT_GT(offsets, 2 * kMiB);
  EXPECT_LE(planned.plan.window_bytes + offsets, 16 * kMiB);
}

TEST(Overheads, StagingIsSizedForTheWorstBatchButOnlyOnce) {
  std::vector<Extent> extents = even_extents(10'000, 10 * kMiB);
  for (std::size_t id = 100; id < extents.size(); ++id) extents[id].size = 10 * kKiB;
  const Overheads overheads(SyntheticIndex(extents).index, {}, {.batch_size = 200, .repeat = 2});
  EXPECT_LT(overheads.buffer_bytes, 40 * kMiB);
  EXPECT_GE(overheads.oversize_bytes, 2000 * kMiB);
}

}  // namespace
}  // namespace forebay::test
