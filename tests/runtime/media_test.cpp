// The whole engine on each kind of tier.

#include <thread>

#include "emulation/emulated_nvram.hpp"
#include "runtime/pipeline/page_allowance.hpp"
#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

class MediaTest : public EngineTest {
 protected:
  MediaTest() {
    write(random_datums(600, 8'000));
    options_.batch_size = 16;
    options_.block_size = "64K";
    options_.sub_dataset_size = "256K";
    options_.cache_size = "3M";
    options_.dram = "2M";
  }

  // Of the first epoch of a new engine.
  EpochStats run() {
    const auto engine = std::make_unique<Engine>(dataset_, options_, platform(), 1);
    expect_each_record(run_epoch(*engine, 0), 1);
    return engine->stats();
  }
};

TEST_F(MediaTest, NoTierChangesTheBatches) {
  const TempDirectory in_memory("/dev/shm");
  const Batches expected = run_epoch(*open(), 1);
  for (const char* tier :
       {"emulated", "emulated:cxl", can_use_node_0() ? "numa:0" : "auto", "file"}) {
    for (const fs::path& cache : {directory_ / "cache", in_memory.path()}) {
      for (const Strategy strategy : {Strategy::automatic, Strategy::sliding}) {
        SCOPED_TRACE(tier + cache.string());
        options_.tier = tier;
        options_.cache = cache;
        options_.strategy = strategy;
        const auto engine = open();
        run_epoch(*engine, 0);
        EXPECT_EQ(run_epoch(*engine, 1), expected);
        EXPECT_GT(engine->stats().cache_read_bytes, kMiB);
        EXPECT_LE(bytes_under(cache), 3 * kMiB);
        EXPECT_THAT(notes_->warnings(), IsEmpty());
      }
    }
  }
}

TEST_F(MediaTest, ANumaTierOutlastsARunOnlyOnTmpfs) {
  if (!can_use_node_0()) GTEST_SKIP();
  const TempDirectory in_memory("/dev/shm");
  options_.tier = "numa:0";
  run();
  EXPECT_EQ(run().hit_bytes, 0);
  EXPECT_THAT(notes_->all(), Contains(HasSubstr("private")));
  EXPECT_THAT(files_under(options_.cache, ".blocks"), IsEmpty());
  options_.cache = in_memory.path();
  const std::uint64_t written = run().cache_written_bytes;
  EXPECT_GT(written, 2 * kMiB);
  EXPECT_EQ(run().hit_bytes, written);
  options_.tier = "file";  // It must not fill a file that is bound to a node.
  EXPECT_EQ(run().hit_bytes, 0);
}

TEST_F(MediaTest, AnEmulatedTierIsNeverFasterThanItsFiguresAndCountsWhatIsWritten) {
  options_.strategy = Strategy::sliding;
  for (const char* tier : {"emulated:write=20MB", "emulated:read=20MB"}) {
    options_.tier = tier;
    const Platform emulated = platform();
    Engine engine(dataset_, options_, emulated, 1);
    run_epoch(engine, 0);
    const EpochStats stats = engine.stats();
    const Medium::Traffic traffic = emulated.medium->traffic().value();
    EXPECT_GE(stats.seconds, 0.95 * static_cast<double>(stats.bytes) / 20e6);
    EXPECT_EQ(traffic.written_bytes, stats.cache_written_bytes);
    EXPECT_TRUE(traffic.read_bytes > stats.bytes && traffic.read_bytes < stats.bytes + 600 * 512);
    EXPECT_THAT(notes_->all(), Contains(HasSubstr("is emulated")));
  }
}

TEST_F(MediaTest, AfterAPowerCutTheNextRunKeepsWhatWasFlushedAndFindsNoDamage) {
  options_.strategy = Strategy::fixed;
  std::uint64_t kept = 0;
  for (options_.seed = 0; options_.seed < 8; ++options_.seed) {
    fs::remove_all(options_.cache);
    const std::uint64_t written = (options_.seed + 1) * 256 * kKiB;
    options_.tier = "emulated:write=50MB:power-cut=" + std::to_string(written);
    run();
    EXPECT_THAT(notes_->all(), Contains(HasSubstr("of unflushed stores")));
    options_.tier = "emulated";
    const std::uint64_t hits = run().hit_bytes;
    EXPECT_LT(hits, written);
    EXPECT_THAT(notes_->warnings(), IsEmpty());
    kept += hits;
  }
  EXPECT_GT(kept, 0);
}

TEST_F(MediaTest, APowerCutSparesACacheThatAnotherJobUses) {
  options_.strategy = Strategy::fixed;
  const auto other = open();
  options_.tier = "emulated:power-cut=0";
  const std::uint64_t written = run().cache_written_bytes;
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("another job")));
  run_epoch(*other, 0);
  EXPECT_EQ(other->stats().hit_bytes, written);
}

// It checks that no record is loaded before its pages were asked for.
class PagedMedium final : public Medium {
 public:
  PagedMedium() : Medium({.kind = "file", .description = "", .is_paged = true, .is_timed = true}) {}

  void will_read(Range range) override {
    const std::lock_guard lock(mutex_);
    asked_.push_back(range);
    asked_bytes += range.size();
  }
  void did_read(std::span<const Range> ranges, Clock::time_point /*start*/) override {
    const std::lock_guard lock(mutex_);
    for (const Range range : ranges) {
      const auto covers = [&](Range asked) { return lies_in(asked, range.data()); };
      EXPECT_TRUE(range.size() > 16 * kKiB || std::ranges::any_of(asked_, covers));
    }
  }

  std::atomic<std::uint64_t> asked_bytes = 0;

 private:
  std::mutex mutex_;
  std::vector<Range> asked_;
};

TEST_F(MediaTest, APagedTierIsAskedForEachBlockInEachEpoch) {
  for (const Strategy strategy : {Strategy::fixed, Strategy::sliding}) {
    options_.strategy = strategy;
    Platform paged = platform();
    const auto medium = std::make_shared<PagedMedium>();
    paged.medium = medium;
    Engine engine(dataset_, options_, paged, 3);
    for (std::uint64_t epoch = 0; epoch < 3; ++epoch) run_epoch(engine, epoch);
    const Placement& plan = engine.plan().placement;
    EXPECT_EQ(medium->asked_bytes,
              3 * (plan.window_in_tier ? plan.streamed_bytes : plan.resident_bytes));
  }
}

TEST_F(MediaTest, APagedTierIsReadNoFurtherAheadThanMemoryHolds) {
  options_.drop_last = true;
  options_.batch_size = 7;
  options_.threads = 1;
  for (const Order order : {Order::sub_dataset, Order::stored, Order::full}) {
    for (const Strategy strategy : {Strategy::fixed, Strategy::sliding}) {
      options_.order = order;
      options_.strategy = strategy;
      const Batches expected = run_epoch(*open(), 1);
      fs::remove_all(options_.cache);
      Platform paged = platform();
      const auto medium = std::make_shared<PagedMedium>();
      paged.medium = medium;
      paged.available_memory = [] { return 400 * kKiB; };
      Engine engine(dataset_, options_, paged, 2);
      EXPECT_EQ(engine.memory().page_ahead_bytes == 0, order == Order::full);

      // The gatherers are at most a ring of batches ahead of a trainer that stands still.
      if (order != Order::full) {
        const auto first = engine.next(engine.start_epoch(0));
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        EXPECT_LT(medium->asked_bytes,
                  400 * kKiB + (engine.plan().placement.ring_depth + 2) * 7 * 9'000 + 256 * kKiB);
      }
      run_epoch(engine, 0);
      EXPECT_EQ(run_epoch(engine, 1), expected);
    }
  }
}

// Counts the reads whose destinations, as the kernel is given them, lie in a tier or outside.
class WatchingQueue final : public ReadQueue {
 public:
  WatchingQueue(const EmulatedNvram& nvram, std::array<int, 2>& counts)
      : nvram_(nvram), counts_(counts) {}
  void push(const Call& call) override {
    ++counts_.at(nvram_.holds(call.into.data()) ? 1 : 0);
    real_->push(call);
  }
  void collect(std::vector<Result>& results, unsigned at_least) override {
    real_->collect(results, at_least);
  }

 private:
  std::unique_ptr<ReadQueue> real_ = make_pread_queue();
  const EmulatedNvram& nvram_;
  std::array<int, 2>& counts_;
};

// Under memory pressure that would lose bytes, as test_guest.py shows.
TEST_F(MediaTest, TheKernelReadsStraightIntoACacheInMemoryButNeverIntoOneOnDisk) {
  const TempDirectory in_memory("/dev/shm");
  options_.tier = "emulated";
  for (const Strategy strategy : {Strategy::fixed, Strategy::sliding}) {
    for (const fs::path& cache : {directory_ / "cache", in_memory.path()}) {
      options_.strategy = strategy;
      options_.cache = cache;
      Platform watched = platform();
      const auto& nvram = dynamic_cast<const EmulatedNvram&>(*watched.medium);
      std::array<int, 2> counts{};
      watched.io.make_queue = [&] {
        return bounce_paged_files(std::make_unique<WatchingQueue>(nvram, counts));
      };
      Engine engine(dataset_, options_, watched, 1);
      expect_each_record(run_epoch(engine, 0), 1);
      EXPECT_EQ(counts[1] > 0, cache == in_memory.path());
    }
  }
}

TEST(PageAllowance, HoldsBackOnlyWhatWaitingCanMakeRoomFor) {
  std::vector<BlockId> released;
  PageAllowance allowance(100, [&](const Visit& visit) { released.push_back(visit.block); });
  EXPECT_EQ(allowance.take({BlockId{0}, 0, 10}, 60, 0), std::nullopt);
  EXPECT_EQ(allowance.take({BlockId{1}, 0, 10}, 60, 0),
            std::nullopt);  // It is needed with the first.
  EXPECT_EQ(allowance.take({BlockId{2}, 10, 20}, 1, 9), 10);
  EXPECT_THAT(released, IsEmpty());
  EXPECT_EQ(allowance.take({BlockId{2}, 10, 20}, 100, 10), std::nullopt);
  EXPECT_THAT(released, ElementsAre(BlockId{0}, BlockId{1}));
}

}  // namespace
}  // namespace forebay::test
