#include "runtime/plan/forecast.hpp"

#include "runtime/job/cache_room.hpp"
#include "runtime/job/platform.hpp"
#include "runtime/plan/described.hpp"
#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

using Limit = Forecast::Limit;

// 4 GB in 250 blocks of 16 MB, and 625 batches.
class ForecastTest : public ::testing::Test {
 protected:
  Forecast predict(double step_seconds = 0) {
    plan_ = plan_described(data_, options_, notes_);
    return forecast_epoch(*plan_, disk_, tier_speed(options_), step_seconds);
  }

  DescribedData data_{20'000, 200'000};
  Options options_{.batch_size = 32,
                   .block_size = 16'003'072,
                   .cache = "named",
                   .cache_size = 2'001'000'000,
                   .dram = "600MB",
                   .strategy = Strategy::fixed};
  DiskSpeed disk_{160e6, 0.01};
  QuietNotes notes_;
  std::optional<Plan> plan_;
};

TEST_F(ForecastTest, TheDiskTakesATransferAndASeekForEachStreamedBlock) {
  EXPECT_NEAR(predict().seconds, 125 * 0.11, 0.01);
  EXPECT_EQ(predict().limit, Limit::disk);
  options_.repeat = 4;
  EXPECT_NEAR(predict().seconds, 125 * 0.11, 0.01);
  EXPECT_NEAR(predict(0.01).seconds, 25, 0.01);
  EXPECT_EQ(predict(0.01).limit, Limit::trainer);
  options_.cache_size = "5GB";
  EXPECT_EQ(predict().limit, Limit::none);
}

TEST_F(ForecastTest, AServersWindowHasAWholeRoomForEachRequest) {
  options_.dram = "2GB";
  Workload work = plan_described(data_, options_, notes_).workload;
  work.is_remote = true;
  work.read_ahead_bytes = 400'000'000;
  const std::uint64_t rooms = work.blocks.source_bytes;
  const auto window_if_reads_are = [&](std::uint64_t percent) {
    work.blocks.source_bytes = rooms * percent / 100;
    return static_cast<double>(place(work, {2'001'000'000}).window_bytes);
  };
  const double usual = window_if_reads_are(100);
  EXPECT_NEAR(window_if_reads_are(80) - usual, 100e6, 1e6);
  EXPECT_NEAR(window_if_reads_are(5) - usual, 400e6, 1e6);
  EXPECT_EQ(window_if_reads_are(400), usual);
}

TEST_F(ForecastTest, TheCeilingCountsAllOfTheStatedCacheAndNothingElse) {
  options_.cache_size = 2'000'000'000;
  for (const Strategy strategy :
       {Strategy::automatic, Strategy::fixed, Strategy::sliding, Strategy::none}) {
    options_.strategy = strategy;
    EXPECT_NEAR(ceiling_seconds(plan_described(data_, options_, notes_), 160e6),
                strategy == Strategy::none ? 25 : 12.5, 0.01);
  }
}

TEST_F(ForecastTest, StoredOrderSeeksOnlyOverBlocksThatStay) {
  options_.order = Order::stored;
  EXPECT_NEAR(predict().seconds, 125 * 0.1 + 0.382 * 250 * 0.01, 0.01);
  options_.strategy = Strategy::none;
  EXPECT_NEAR(predict().seconds, 25, 0.01);
}

TEST_F(ForecastTest, AFullShuffleSeeksForEachRecordThatFindsNoRoom) {
  options_.order = Order::full;
  const double with_seeks = predict().seconds;
  EXPECT_TRUE(with_seeks > 7000 * 0.01 && with_seeks < 10'000 * 0.01125) << with_seeks;
  // Those reads go on while the trainer works.
  EXPECT_LT(predict(0.2).seconds, 125 + 5);
  disk_ = {160e6, 0, 0.01125};
  EXPECT_NEAR(predict().seconds, with_seeks, 1);
}

TEST_F(ForecastTest, SlowWritesHoldBackASlidingCacheAlone) {
  options_.tier = "emulated:write=80MB";
  EXPECT_EQ(predict().limit, Limit::disk);
  EXPECT_EQ(predict().tier_written_bytes, 0);
  EXPECT_NEAR(predict().least_first_seconds, 25, 0.01);
  options_.strategy = Strategy::sliding;
  EXPECT_EQ(predict().limit, Limit::tier_writes);
  EXPECT_NEAR(predict().seconds, 4e9 / 80e6 + 4e9 / 6.5e9, 0.02);
}

TEST_F(ForecastTest, ThreadsAndThenTheDeviceLimitReads) {
  options_.tier = "emulated:optane";
  options_.cache_size = "5GB";
  options_.threads = 1;
  EXPECT_NEAR(predict().seconds, 4e9 / 2.9e9 + 20'000 * 305e-9, 0.005);
  EXPECT_EQ(predict().limit, Limit::threads);
  options_.threads = 4;
  EXPECT_NEAR(predict().seconds, 4e9 / 6.5e9, 0.005);
  EXPECT_EQ(predict().limit, Limit::tier_reads);

  options_.strategy = Strategy::automatic;  // With nearly all in DRAM, the tier sets no limit.
  options_.cache_size = "100MB";
  options_.dram = "8G";
  EXPECT_EQ(predict().limit, Limit::none);
}

TEST_F(ForecastTest, AWindowOfOneSubDatasetMakesTheDiskAndTheTrainerTakeTurns) {
  options_.order = Order::sub_dataset;
  options_.strategy = Strategy::sliding;
  options_.sub_dataset_size = 125 * 16'003'072;
  options_.cache_size = 127 * 16'003'072;
  EXPECT_NEAR(predict(0.04).seconds, 25 + 27.5 - 2 * 6 * 0.04, 0.4);
  EXPECT_EQ(predict(0.04).limit, Limit::window);
  // Rolling, an eighth more room is enough to read ahead.
  options_.order = Order::rolling;
  options_.cache_size = 143 * 16'003'072ULL;
  EXPECT_NEAR(predict(0.04).seconds, 27.5, 0.4);
}

TEST_F(ForecastTest, APetabyteOnOneHostIsPlannedOrRefusedWithTheDramThatItsTablesNeed) {
  data_ = {10'000'000'000, 100'000};
  options_.block_size.reset();
  options_.cache_size = "500TB";
  EXPECT_THAT(message_of<Error>([&] { predict(); }),
              HasSubstr("set `dram` to at least 29G, or raise `block-size`"));
  options_.dram = "32G";
  EXPECT_NEAR(predict().seconds, 500e12 / 160e6 * 1.096, 1e4);
  EXPECT_EQ(plan_->workload.blocks.block_bytes, 16 * kMiB);
}

class ImageNetsShape : public ::testing::Test {
 protected:
  double share_of_ceiling(const Plan& plan) const {
    return ceiling_seconds(plan, disk_.rate) / forecast_epoch(plan, disk_, std::nullopt, 0).seconds;
  }

  DescribedData data_{.records = 1'281'000,
                      .record_bytes = 110'000,
                      .sorted_classes = 1000,
                      .looks_shuffled = false};
  Options options_{.batch_size = 256, .cache = "named", .cache_size = "35227MB"};
  DiskSpeed disk_{123e6, 0.0124};
  QuietNotes notes_;
};

TEST_F(ImageNetsShape, IsPlannedNearTheCeiling) {
  EXPECT_GT(share_of_ceiling(plan_described(data_, options_, notes_)), 0.8);
  options_.strategy = Strategy::none;
  EXPECT_GT(share_of_ceiling(plan_described(data_, options_, notes_)), 0.5);
  EXPECT_THAT(notes_.warnings(), IsEmpty());
}

TEST_F(ImageNetsShape, LosesSpeedInProportionWithLessRoomThanStated) {
  Plan plan = plan_described(data_, options_, notes_);
  double latest = share_of_ceiling(plan);
  for (std::uint64_t gib = 33; gib-- > 0;) {
    plan.placement = place(plan.workload, {gib * kGiB});
    EXPECT_TRUE(plan.placement.streams()) << gib;
    const double seconds = forecast_epoch(plan, disk_, std::nullopt, 0).seconds;
    const double share = 0.75 * 141e9 / disk_.rate / seconds;
    EXPECT_GT(share, 0.75 * latest) << gib;
    latest = share;
  }
}

using DescriptionTest = EngineTest;

TEST_F(DescriptionTest, ADescribedDatasetGetsThePlanOfTheRealOne) {
  write(std::vector(2000, std::string(2 * kPageBytes - 16, 'x')));
  options_.cache_size = "6M";
  options_.dram = "5M";
  options_.threads = 2;
  options_.block_size = "64K";
  for (const Strategy strategy : {Strategy::automatic, Strategy::sliding, Strategy::fixed}) {
    options_.strategy = strategy;
    const Job job(opener_for(dataset_), options_, platform(), Job::Purpose::plan);
    const Plan real = plan_now(job);
    const Plan described =
        plan_described({.records = 2000, .record_bytes = 2 * kPageBytes, .looks_shuffled = false},
                       options_, *notes_);
    EXPECT_NEAR(static_cast<double>(described.workload.sub_datasets),
                static_cast<double>(real.workload.sub_datasets), 1);
    const auto seconds = [](const Plan& plan) {
      return forecast_epoch(plan, {1e6, 0.01}, std::nullopt, 0).seconds;
    };
    EXPECT_NEAR(seconds(described) / seconds(real), 1, 0.03);
  }
}

}  // namespace
}  // namespace forebay::test
