#include "runtime/plan/placement.hpp"

#include "base/options/table.hpp"
#include "cache/resident_set.hpp"
#include "formats/datum/datum.hpp"
#include "runtime/order/order.hpp"
#include "runtime/plan/forecast.hpp"
#include "runtime/plan/sizes.hpp"
#include "tests/support/files.hpp"
#include "tests/support/synthetic_index.hpp"

namespace forebay::test {
namespace {

// A Job without the files.
struct Planned {
  Planned(const Index& index, const Options& options, std::uint64_t sorted_classes = 0)
      : overheads(index, make_datum_decoder()->fields(), options),
        spec(choose_order(
            {&index, nullptr, sorted_classes, sorted_classes == 0},
            [&](std::uint64_t bytes) {
              return BlockStats::of({index, bytes});
            },
            overheads, options, notes)),
        layout(index, spec.block_bytes),
        slots(layout.cached_sizes()),
        deal(kind_of(spec.order).deal({&index, nullptr, sorted_classes}, spec, layout)),
        ordering(deal->order_for({index.records(), spec, {}}, 1)),
        workload(Workload::even(options, overheads, BlockStats::of(layout),
                                ordering->most_open_bytes(), deal->sub_datasets())) {
    workload.cpus = 2;
    workload.roll = deal->roll();
    workload.overheads.order_bytes = deal->table_bytes();
    workload.slot_bytes = [this](std::uint32_t count) { return slots.bytes(0, count); };
    require_workable_budgets(workload, stated_cache_bytes(options), 0);
    plan = place(workload, {stated_cache_bytes(options)});
  }

  [[nodiscard]] std::uint64_t tier_bytes() const {
    return (plan.resident_blocks > 0 ? ResidentSet::file_bytes(slots, plan.resident_blocks) : 0) +
           (plan.window_in_tier ? plan.window_bytes : 0);
  }
  [[nodiscard]] std::uint64_t dram_bytes() const {
    return overheads.total_bytes(plan.ring_depth + 1, workload.blocks) +
           (plan.window_in_tier ? 0 : plan.window_bytes) +
           slots.bytes(plan.resident_blocks, plan.resident_blocks + plan.dram_blocks);
  }
  [[nodiscard]] std::uint64_t mixed_blocks() const {
    return workload.roll ? workload.roll->open_runs : ordering->most_open_visits();
  }

  QuietNotes notes;
  Overheads overheads;
  OrderSpec spec;
  BlockLayout layout;
  SlotTable slots;
  std::unique_ptr<BlockDeal> deal;
  std::unique_ptr<Ordering> ordering;
  Workload workload;
  Placement plan;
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
    if (seed % 3 == 0) options.order = Order::sub_dataset;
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
    const Placement& plan = planned->plan;
    EXPECT_LE(planned->dram_bytes(), options.dram.bytes);
    EXPECT_LE(planned->tier_bytes(), stated_cache_bytes(options));
    EXPECT_TRUE(plan.streams());
    EXPECT_TRUE(plan.threads >= 1 && plan.batches_per_claim >= 1 &&
                plan.batches_per_claim <= plan.ring_depth);

    // The printed sizes give the same cut.
    options.block_size = planned->spec.block_bytes;
    options.sub_dataset_size = planned->spec.sub_dataset_bytes;
    options.run_blocks = planned->spec.run_blocks;
    EXPECT_EQ(Planned(made.index, options, classes).deal->sub_datasets(),
              planned->deal->sub_datasets());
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

TEST_F(ReferencePlanTest, StrategiesPlaceBlocksAsNamedAndAgreeOnTheirSize) {
  for (const Strategy strategy :
       {Strategy::automatic, Strategy::sliding, Strategy::fixed, Strategy::none}) {
    const Planned planned = plan(strategy);
    EXPECT_EQ(planned.spec.block_bytes, 16 * kMiB);
    EXPECT_GE(planned.mixed_blocks(), 12);
    EXPECT_EQ(planned.plan.window_in_tier, strategy == Strategy::sliding);
    EXPECT_EQ(planned.plan.resident_blocks,
              strategy == Strategy::automatic || strategy == Strategy::fixed ? 120 : 0);
    EXPECT_NEAR(static_cast<double>(planned.tier_bytes()), strategy == Strategy::none ? 0 : 2e9,
                16e6);
  }
}

TEST_F(ReferencePlanTest, DramThatTheWindowLeavesKeepsBlocks) {
  const Placement half = plan(Strategy::automatic).plan;
  EXPECT_EQ(half.dram_blocks, 8);
  EXPECT_TRUE(half.streams());
}

// Against every stated pair of sizes that mixes as many blocks, and that the budgets allow.
TEST_F(ReferencePlanTest, ComputedSizesAreForecastToBeNearlyTheQuickest) {
  options_.order = Order::sub_dataset;
  const auto seconds = [&](const Options& options) {
    const Planned planned(made_.index, options);
    return forecast_epoch({planned.workload, planned.plan}, {160e6, 0.0075}, std::nullopt, 0)
        .seconds;
  };
  for (const char* const dram : {"64M", "400MB"}) {
    for (const char* const cache : {"1GB", "2GB"}) {
      Options options = options_;
      options.dram = dram;
      options.cache_size = cache;
      const double chosen = seconds(options);
      for (std::uint64_t bytes = kMiB; bytes <= 16 * kMiB; bytes *= 2) {
        options.block_size = bytes;
        options.sub_dataset_size = 16 * bytes;
        EXPECT_LT(chosen, 1.04 * seconds(options)) << dram << ' ' << cache << ' ' << bytes;
      }
    }
  }
}

TEST_F(ReferencePlanTest, ASlidingWindowFitsACacheThatIsSmallerThanDram) {
  options_.dram = "2G";
  options_.cache_size = "100M";
  EXPECT_TRUE(plan(Strategy::sliding).plan.window_in_tier);
}

TEST(Sizes, ShuffledDataKeepsMostOfItsCacheForResidentBlocks) {
  const SyntheticIndex made(even_extents(640, 49'170));
  for (std::uint64_t mib = 4; mib <= 30; ++mib) {
    const Options options{
        .batch_size = 8, .cache = "named", .cache_size = mib * kMiB, .dram = "4M"};
    EXPECT_GT(Planned(made.index, options).plan.resident_bytes, mib * kMiB * 2 / 3) << mib;
  }
}

TEST_F(ReferencePlanTest, ASmallSubDatasetSizeLeavesTheRunsOfRanksLong) {
  options_.world_size = options_.lanes = 4;
  const auto spec_for = [&](std::uint64_t sorted_classes) {
    QuietNotes notes;
    const auto measure = [&](std::uint64_t bytes) { return BlockStats::of({made_.index, bytes}); };
    return choose_order({&made_.index, nullptr, sorted_classes, sorted_classes == 0}, measure,
                        {made_.index, make_datum_decoder()->fields(), options_}, options_, notes);
  };
  for (const std::uint64_t classes : {0, 10}) {
    for (std::uint64_t mib = 4; mib <= 256; mib *= 2) {
      options_.sub_dataset_size = mib * kMiB;
      const OrderSpec spec = spec_for(classes);
      EXPECT_EQ(spec.block_bytes * spec.run_blocks, spec.stripes.block_bytes * spec.stripes.blocks)
          << classes << ' ' << mib;
    }
  }
}

TEST_F(ReferencePlanTest, EveryOrderGetsTheSameBlocksOfShuffledData) {
  options_.dram = "100M";
  const std::uint64_t bytes = plan(Strategy::fixed).spec.block_bytes;
  for (const Order order : {Order::stored, Order::full}) {
    options_.order = order;
    EXPECT_EQ(plan(Strategy::fixed).spec.block_bytes, bytes);
  }
}

TEST_F(ReferencePlanTest, TheShimKeepsHalfOfWhatItsWindowLeavesForTheNextDataset) {
  const Planned planned = plan(Strategy::automatic);
  Workload inputs = planned.workload;
  inputs.shim = ShimBudget{.dram_bytes = 1024 * kMiB};
  const Placement hosted = place(inputs, {stated_cache_bytes(options_)});
  EXPECT_GT(hosted.dram_blocks, 0);
  EXPECT_LE(hosted.window_bytes + 2 * hosted.dram_resident_bytes, 896 * kMiB);
}

TEST_F(ReferencePlanTest, ThreadsDoNotChangeTheSizes) {
  options_.dram = "700M";
  const std::uint64_t bytes = plan(Strategy::automatic).spec.sub_dataset_bytes;
  options_.threads = 64;
  EXPECT_EQ(plan(Strategy::automatic).spec.sub_dataset_bytes, bytes);
}

TEST(Plan, UsesNoTierThatHasNoRoom) {
  std::mt19937_64 random(0);
  const SyntheticIndex made(random_extents(random));
  const Planned planned(made.index, {.order = Order::full, .strategy = Strategy::sliding});
  EXPECT_FALSE(place(planned.workload, {}).uses_tier());
}

TEST_F(ReferencePlanTest, AutoMovesTheWindowToTheTierWhenDramIsShortAndCanDoWithout) {
  options_.dram = "64M";
  const Planned planned = plan(Strategy::automatic);
  EXPECT_GE(planned.spec.block_bytes * planned.plan.blocks_per_read, 8 * kMiB);
  EXPECT_TRUE(planned.plan.window_in_tier);
  EXPECT_GT(planned.plan.resident_bytes, 1.7e9);
  EXPECT_TRUE(place(planned.workload, {}).streams());
}

TEST_F(ReferencePlanTest, DataThatFitsDramStaysThereUnlessACacheIsNamed) {
  options_.dram = "8G";
  EXPECT_EQ(plan(Strategy::automatic).plan.resident_blocks, 120);
  EXPECT_EQ(plan(Strategy::automatic).plan.streamed_bytes, 0);
  options_.cache = "";
  EXPECT_EQ(plan(Strategy::automatic).plan.dram_blocks, 241);
}

TEST_F(ReferencePlanTest, SortedDataGetsThreeBlocksForEachClassOrAWarning) {
  options_.order = Order::sub_dataset;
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
  options_.order = Order::sub_dataset;
  const Planned few = plan(Strategy::automatic, 10);
  EXPECT_EQ(few.spec.block_bytes, 8 * kMiB);
  EXPECT_FALSE(few.plan.window_in_tier);
  EXPECT_GE(few.ordering->most_open_visits(), 30);
  // Here DRAM would need blocks of 64K.
  options_.dram = "48M";
  const Planned many = plan(Strategy::automatic, 100);
  EXPECT_EQ(many.spec.block_bytes, 4 * kMiB);
  EXPECT_TRUE(many.plan.window_in_tier);
}

TEST_F(ReferencePlanTest, SortedDataRollsWithARunOfMostClassesOpenOrAWarning) {
  for (const Strategy strategy : {Strategy::automatic, Strategy::none}) {
    const Planned planned = plan(strategy, 200);
    EXPECT_GE(planned.mixed_blocks(), 150);
    EXPECT_THAT(planned.notes.warnings(), IsEmpty());
  }
  options_.dram = "30M";
  EXPECT_THAT(plan(Strategy::fixed, 200).notes.warnings(),
              ElementsAre(HasSubstr("sorted by class")));
}

TEST(Sizes, SortedDataJustOverOneSubDatasetIsNotHalved) {
  const SyntheticIndex made(even_extents(33 * 16, 65'000));
  const Planned planned(made.index, {.batch_size = 1, .block_size = "1M", .dram = "48M"}, 10);
  EXPECT_EQ(planned.deal->sub_datasets(), 1);
  EXPECT_THAT(planned.notes.warnings(), IsEmpty());
}

TEST(Sizes, ALargerCacheNeverLeavesSortedDataTooLittleMixed) {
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
