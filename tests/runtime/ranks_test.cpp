#include "runtime/ranks/ranks.hpp"

#include <fmt/core.h>

#include <set>

#include "tests/support/environment.hpp"
#include "tests/support/runs.hpp"
#include "tests/support/synthetic_index.hpp"

namespace forebay::test {
namespace {

TEST(Lanes, AreDealtEvenlyAndShareFewBlocks) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    std::mt19937_64 random(seed);
    const SyntheticIndex made(random_extents(random));
    const BlockLayout layout(made.index, kPageBytes << random() % 6);
    const std::uint64_t records = made.index.records();
    const std::uint64_t lanes = 1 + random() % std::min<std::uint64_t>(records, 40);
    std::vector<int> times(records);
    std::uint64_t pieces = 0;
    for (const Share& share : deal_lanes(layout, 1, lanes, layout)) {
      std::uint64_t own = 0;
      for (const RecordRun& piece : share) {
        for (std::uint64_t i = 0; i < piece.records; ++i, ++own)
          ++times.at(piece.first_position + i);
      }
      pieces += share.size();
      ASSERT_LE(own - records / lanes, 1) << seed;
    }
    ASSERT_THAT(times, ::testing::Each(1)) << seed;
    ASSERT_LT(pieces, layout.blocks().size() + lanes) << seed;
  }
}

class Ranks : public EngineTest {
 protected:
  Ranks() {
    options_.cache = fast_ / "cache";
    options_.block_size = 16 * kKiB;
    options_.sub_dataset_size = 64 * kKiB;
  }

  TempDirectory fast_{"/dev/shm"};
};

TEST_F(Ranks, ShowEachRecordOnceInTheSameGlobalBatchesHoweverManyTheyAre) {
  std::mt19937_64 random(0);
  for (const std::size_t records : {1, 4, 7, 60, 61, 203}) {
    write(random_datums(records, 2500));
    for (const Order order : {Order::rolling, Order::sub_dataset, Order::stored, Order::full}) {
      options_.order = order;
      options_.lanes = 6;
      options_.repeat = static_cast<std::uint32_t>(1 + random() % 3);
      options_.strategy = static_cast<Strategy>(random() % 4);
      const auto global_batch = static_cast<std::uint32_t>(6 * (1 + random() % 4));
      const Batches alone = run_ranks(1, global_batch, 1);
      expect_each_record(alone, options_.repeat);
      for (const std::uint32_t ranks : {2, 6})
        ASSERT_EQ(run_ranks(ranks, global_batch, 1), alone) << records << " records on " << ranks;
    }
  }
}

TEST_F(Ranks, HaveTheSameRecordsInEveryOrderWhateverTheirBudgetsAndSizes) {
  std::mt19937_64 random(0);
  for (const int classes : {1, 30, 1000}) {
    std::vector<std::string> values(1500);
    for (int id = 0; id < 1500; ++id) {
      values[id] =
          make_datum({1, 1, 3000}, std::string(3000, 'x'),
                     classes == 1000 ? static_cast<int>(random() % 1000) : id * classes / 1500);
    }
    write(values);
    std::vector<std::set<std::uint64_t>> shares(3);
    for (int round = 0; round < 12; ++round) {
      options_ = {.batch_size = 4,
                  .order = std::array{Order::rolling, Order::sub_dataset, Order::stored,
                                      Order::full}[round % 4],
                  .rank = round % 3,
                  .world_size = 3,
                  .cache = fast_ / "cache",
                  .cache_size = kMiB << random() % 4,
                  .dram = 2 * kMiB << random() % 6,
                  .raw = true};
      if (random() % 3 == 0) options_.block_size = 8 * kKiB << random() % 8;
      std::set<std::uint64_t> own;
      for (const auto& batch : run_epoch(*open(), round)) own.insert(batch.begin(), batch.end());
      if (round < 3) shares[round] = own;
      ASSERT_EQ(own, shares[round % 3]) << classes << " classes, round " << round;
    }
    for (const int rank : {1, 2}) shares[0].merge(shares[rank]);
    EXPECT_EQ(shares[0].size(), 1500);
  }
}

TEST_F(Ranks, WithNoRecordsPadThroughEveryPass) {
  write(random_datums(2, 100));
  options_.order = Order::stored;
  options_.repeat = 5;
  expect_each_record(run_ranks(3, 3, 0), 5);
}

TEST_F(Ranks, PadToBatchesOfOneSizeUnlessTheLastIsDropped) {
  write(random_datums(10, 100));
  options_.world_size = 4;
  options_.batch_size = 2;
  std::vector<std::pair<std::size_t, std::size_t>> last;
  for (options_.rank = 0; options_.rank < 4U; options_.rank = options_.rank.value_or(0) + 1) {
    const std::unique_ptr<Engine> engine = open();
    const std::uint64_t ticket = engine->start_epoch(0);
    std::ignore = engine->next(ticket);
    const Batch batch = engine->next(ticket).value();
    last.emplace_back(batch.size(), batch.padding());
    EXPECT_EQ(engine->stats().records, 3 - batch.padding());
  }
  using Pair = std::pair<std::size_t, std::size_t>;
  EXPECT_THAT(last, ElementsAre(Pair(1, 0), Pair(1, 0), Pair(1, 1), Pair(1, 1)));
  options_.drop_last = true;
  EXPECT_THAT(run_ranks(4, 8, 0), ElementsAre(::testing::SizeIs(8)));
}

TEST_F(Ranks, KnowEachOthersLastBatches) {
  write(random_datums(203, 100));
  options_.world_size = 3;
  options_.batch_size = 8;
  options_.rank = 0;
  const std::unique_ptr<Engine> first = open();
  for (const std::uint32_t rank : {0, 1, 2}) {
    options_.rank = rank;
    const std::unique_ptr<Engine> engine = open();
    const std::uint64_t ticket = engine->start_at({5, engine->job().order.shape().batches - 1});
    EXPECT_THAT(first->job().order.last_ids_of(
                    {truth_.size(), first->job().spec, {rank, *options_.world_size}}, 5),
                ::testing::ElementsAreArray(engine->next(ticket).value().ids()));
    EXPECT_FALSE(engine->next(ticket));
  }
}

TEST_F(Ranks, NeverRefuseTheSizesThatTheyComputed) {
  write(random_datums(1000, 9000));
  options_.batch_size = 4;
  options_.cache_size = "100K";
  for (const std::uint32_t ranks : {2, 3, 8}) {
    for (std::uint64_t dram = 700 * kKiB; dram < 4 * kMiB; dram += dram / 8) {
      options_.world_size = ranks;
      options_.rank = ranks - 1;
      options_.dram = dram;
      EXPECT_NO_THROW(open()) << ranks << " ranks, dram " << dram;
    }
  }
}

TEST_F(Ranks, StreamSeveralLanesThroughTheLeastWindow) {
  std::vector<std::string> values = random_datums(900, 3000);
  for (std::size_t i = 0; i < 450; ++i) values[i].resize(300 + i);
  write(values);
  options_.strategy = Strategy::sliding;
  options_.cache_size = 512 * kKiB;
  options_.lanes = 6;
  options_.batch_size = 12;
  const std::unique_ptr<Engine> engine = open();
  for (const std::uint64_t epoch : {0, 1}) {
    expect_each_record(run_epoch(*engine, epoch), 1);
    EXPECT_EQ(engine->stats().single_reads, 0);
  }
}

TEST_F(Ranks, EachCacheOnlyTheirShareUnlessAllFits) {
  write(random_datums(4000, 3500));
  options_.block_size = 64 * kKiB;
  options_.sub_dataset_size = 512 * kKiB;
  options_.strategy = Strategy::fixed;
  options_.world_size = 4;
  const auto read_by = [&](std::uint32_t rank) {
    options_.rank = rank;
    const std::unique_ptr<Engine> engine = open();
    run_epoch(*engine, options_.seed++);
    return engine->stats().disk_bytes;
  };
  options_.cache_size = fs::file_size(data_file_) * 27 / 100;
  for (std::uint32_t rank = 0; rank < 4; ++rank) {
    options_.cache = fast_ / std::to_string(rank);
    EXPECT_LT(read_by(rank), options_.cache_size->bytes);
    EXPECT_EQ(read_by(rank), 0);
  }

  options_.cache_size = 2 * fs::file_size(data_file_);
  for (std::uint32_t rank = 0; rank < 4; ++rank) read_by(rank);
  options_.world_size = 1;
  EXPECT_EQ(read_by(0), 0);
}

TEST_F(Ranks, OfAHostAllHaveTheirWindowsInOneCache) {
  std::vector<std::string> sorted(4000);
  for (std::size_t id = 0; id < sorted.size(); ++id)
    sorted[id] = make_datum({3, 32, 32}, std::string(3072, 'x'), static_cast<int>(id / 400));
  write(sorted);
  for (const Strategy strategy : {Strategy::automatic, Strategy::sliding}) {
    for (std::uint64_t mib = 6; mib <= 14; ++mib) {
      SCOPED_TRACE(mib);
      fs::remove_all(options_.cache);
      options_ = {.batch_size = 16,
                  .cache = options_.cache,
                  .cache_size = mib * kMiB,
                  .dram = kMiB,
                  .strategy = strategy};
      std::vector<std::unique_ptr<Engine>> ranks;
      for (const char* rank : {"0", "1", "2", "3"}) {
        const Environment launched(
            fmt::format("RANK={0} WORLD_SIZE=4 LOCAL_RANK={0} LOCAL_WORLD_SIZE=4", rank));
        ranks.push_back(open());
        EXPECT_TRUE(ranks.back()->plan().placement.streams());
        EXPECT_THAT(notes_->warnings(), Not(Contains(HasSubstr("has room for only"))));
      }
    }
  }
}

TEST_F(Ranks, ThatDoNotFitAreRefused) {
  const auto refusal = [](const Options& options) {
    return message_of<OptionError>([&] { with_ranks(options); });
  };
  EXPECT_THAT(refusal({.rank = 2, .world_size = 2}), HasSubstr("count from 0"));
  EXPECT_THAT(refusal({.rank = 0, .world_size = 3, .lanes = 8}), HasSubstr("divides `lanes`"));
  EXPECT_THAT(refusal({.batch_size = 10, .lanes = 4}), HasSubstr("a multiple of 4"));
}

}  // namespace
}  // namespace forebay::test
