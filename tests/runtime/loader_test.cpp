// What the trainer sees.

#include <set>

#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

class LoaderTest : public EngineTest {
 protected:
  LoaderTest() {
    options_.block_size = "32K";
    options_.sub_dataset_size = "192K";
    options_.batch_size = 16;
    options_.cache_size = "1M";
    options_.dram = "1M";
  }

  // From empty to larger than a block, written in key order or in none.
  void write_uneven(std::mt19937_64& random, std::size_t count, bool in_order) {
    fs::remove_all(dataset_);
    {
      LmdbWriter writer(dataset_);
      for (std::size_t i = 0; i < count; ++i) {
        writer.put(key_for(in_order ? i : random() % 100'000'000),
                   random_bytes(random, random() % (1U << random() % 17)));
        if (random() % 50 == 0) writer.commit();
      }
    }
    learn_truth();
  }
};

TEST_F(LoaderTest, BatchesAreTheSameUnderEveryStrategyBackEndAndThreadCount) {
  write(random_datums(900, 3500));
  options_.repeat = 2;
  for (const Order order : {Order::sub_dataset, Order::stored, Order::full}) {
    options_.order = order;
    std::set<std::vector<Batches>> outcomes;
    for (const Strategy strategy :
         {Strategy::automatic, Strategy::sliding, Strategy::fixed, Strategy::none}) {
      for (const auto& [io, threads] :
           {std::pair{Io::automatic, 1U}, {Io::automatic, 5}, {Io::pread, 2}}) {
        options_.strategy = strategy;
        options_.io = io;
        options_.threads = threads;
        const auto engine = open();
        // The window really slides.
        ASSERT_GT(engine->plan().placement.streamed_bytes, engine->plan().placement.window_bytes);
        outcomes.insert({run_epoch(*engine, 0), run_epoch(*engine, 1)});
        EXPECT_EQ(engine->stats().single_reads > 0, order == Order::full);
      }
    }
    ASSERT_EQ(outcomes.size(), 1);
    const std::vector<Batches>& epochs = *outcomes.begin();
    for (const Batches& epoch : epochs) expect_each_record(epoch, 2);
    EXPECT_EQ(epochs[0] == epochs[1], order == Order::stored);
  }
}

TEST_F(LoaderTest, BatchesThatOutgrowTheProcessorsCachesAreWhole) {
  write(random_datums(300, 100'000));
  options_.batch_size = 200;
  options_.dram = "256M";
  options_.sub_dataset_size = "8M";
  expect_each_record(run_epoch(*open(), 0), 1);
}

TEST_F(LoaderTest, RandomDatasetsAndOptionsGiveTheBatchesOfAnUnconstrainedRun) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    write_uneven(random, 1 + random() % 400, random() % 3 != 0);
    options_.order = static_cast<Order>(random() % 3);
    options_.seed = random();
    options_.repeat = static_cast<std::uint32_t>(1 + random() % 3);
    options_.batch_size = static_cast<std::uint32_t>(1 + random() % (1U << random() % 9));
    options_.drop_last = random() % 3 == 0;
    options_.block_size = 4096 + random() % 60'000;
    options_.sub_dataset_size = 65'536 + random() % 100'000;
    options_.strategy = Strategy::none;
    options_.dram = "1G";
    const std::array expected{run_epoch(*open(), 0), run_epoch(*open(), 1)};
    if (!options_.drop_last) expect_each_record(expected[0], options_.repeat);

    // About the least DRAM that is accepted.
    options_.strategy = static_cast<Strategy>(random() % 4);
    options_.threads = static_cast<std::uint32_t>(1 + random() % 4);
    options_.cache_size = options_.strategy == Strategy::sliding ? 4 * kMiB : random() % (2 * kMiB);
    std::unique_ptr<Engine> engine;
    for (options_.dram = "32K"; !engine; options_.dram.bytes += options_.dram.bytes / 4) {
      try {
        engine = open();
      } catch (const Error& error) {
        ASSERT_THAT(error.what(), HasSubstr("dram: "));
      }
    }
    for (const std::uint64_t epoch : {0, 1}) {
      ASSERT_EQ(run_epoch(*engine, epoch), expected.at(epoch));
      if (engine->plan().placement.streams()) {
        EXPECT_EQ(engine->stats().single_reads, 0);
      }
    }
  }
}

TEST_F(LoaderTest, StoredOrderIsKeyOrderEvenWhereTheFileIsNot) {
  std::mt19937_64 random(0);
  write_uneven(random, 1500, false);
  options_.order = Order::stored;
  options_.dram = "2M";
  const auto engine = open();
  const Ids ids = flatten(run_epoch(*engine, 0));
  EXPECT_EQ(ids.size(), truth_.size());
  EXPECT_TRUE(std::is_sorted(ids.begin(), ids.end()));
  EXPECT_GT(engine->stats().single_reads, 0);
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("stored order jumps about the file")));
}

TEST_F(LoaderTest, RecordsMayBeLargerThanABlock) {
  write(random_datums(30, 150'000));
  options_.batch_size = 2;
  options_.dram = "2M";
  expect_each_record(run_epoch(*open(), 0), 1);
}

TEST_F(LoaderTest, BatchesFarLargerThanUsualAreStagedToo) {
  std::vector<std::string> values = random_datums(1000, 100);
  std::fill_n(values.begin() + 500, 40, std::string(20'000, 'x'));
  write(values);
  options_.order = Order::stored;
  options_.threads = 4;
  const auto engine = open();
  ASSERT_GT(engine->job().batches.overheads.oversize_bytes, 0);
  expect_each_record(run_epoch(*engine, 0), 1);
}

TEST_F(LoaderTest, TheLastBatchIsShortOrDropped) {
  write(random_datums(100, 3000));
  EXPECT_EQ(run_epoch(*open(), 0).back().size(), 4);
  options_.drop_last = true;
  EXPECT_THAT(run_epoch(*open(), 0),
              AllOf(::testing::SizeIs(6), ::testing::Each(::testing::SizeIs(16))));
  options_.batch_size = 101;
  EXPECT_THAT(run_epoch(*open(), 0), IsEmpty());
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("epochs are empty")));
}

TEST_F(LoaderTest, EpochsMayBeLeftEarlyRepeatedAndTakenInAnyOrder) {
  write(random_datums(900, 3500));
  std::vector<Batches> expected;
  {
    const auto engine = open();
    for (std::uint64_t epoch = 0; epoch < 3; ++epoch) expected.push_back(run_epoch(*engine, epoch));
  }
  fs::remove_all(options_.cache);
  const auto engine = open();
  for (const std::uint64_t epoch : {2, 2, 0, 1}) {
    const std::uint64_t abandoned = engine->start_epoch(epoch - 1);
    EXPECT_TRUE(engine->next(abandoned));
    EXPECT_EQ(run_epoch(*engine, epoch), expected[epoch]);
    EXPECT_THAT(message_of<Error>([&] { (void)engine->next(abandoned); }), HasSubstr("has ended"));
  }
}

TEST_F(LoaderTest, KeptBatchesStayRightPastTheRingAndTheLoader) {
  write(random_datums(900, 3500));
  std::vector<Batch> kept;
  for (Batch& batch : Loader(dataset_, options_).epoch(0)) kept.push_back(std::move(batch));
  EXPECT_EQ(kept.size(), 57);
  for (const Batch& batch : kept) expect_true_bytes(batch);
}

TEST_F(LoaderTest, CountsWhatItDelivers) {
  write(random_datums(100, 1000));
  options_.repeat = 3;
  Loader loader(dataset_, options_);
  EXPECT_EQ(loader.records(), 100);
  EXPECT_EQ(loader.batches_per_epoch(), 19);
  for (const Batch& batch : loader.epoch(0)) expect_true_bytes(batch);
  EXPECT_EQ(loader.stats().records, 300);
  EXPECT_EQ(loader.stats().bytes, 300 * truth_[0].size());
  EXPECT_LE(loader.stats().stall_seconds, loader.stats().seconds);
  EXPECT_THAT(loader.notes(), Contains(HasSubstr("no DAX")));
}

TEST_F(LoaderTest, ASourceCutDuringARunIsAnErrorAfterRightBatches) {
  write(random_datums(900, 3500));
  const auto engine = open();
  const std::uint64_t ticket = engine->start_epoch(0);
  ASSERT_TRUE(engine->next(ticket));
  fs::resize_file(data_file_, 100'000);
  EXPECT_THAT(message_of<DataError>([&] {
                while (const auto batch = engine->next(ticket)) expect_true_bytes(*batch);
              }),
              HasSubstr(data_file_.string() + ": the file has changed"));
  EXPECT_FALSE(engine->next(ticket));
}

TEST_F(LoaderTest, NothingIsCreatedOrChangedBesideTheSource) {
  write(random_datums(900, 3500));
  fs::remove(dataset_ / "lock.mdb");
  const auto times = [&] {
    return std::array{fs::last_write_time(data_file_), fs::last_write_time(dataset_),
                      fs::last_write_time(dataset_.parent_path())};
  };
  const auto before = times();
  for (const Strategy strategy :
       {Strategy::automatic, Strategy::sliding, Strategy::fixed, Strategy::none}) {
    options_.strategy = strategy;
    run_epoch(*open(), 0);
  }
  EXPECT_THAT(files_under(dataset_.parent_path()), ElementsAre(data_file_));
  EXPECT_TRUE(times() == before);
}

}  // namespace
}  // namespace forebay::test
