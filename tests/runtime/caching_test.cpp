#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// What the cache saves, and that its faults cost only speed.

#include <thread>

#include "base/options/table.hpp"
#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

// A tier whose file system fills up, or whose flushes fail.
class FailingTier final : public Region {
 public:
  FailingTier(std::unique_ptr<Region> real, std::size_t room_bytes)
      : real_(std::move(real)), room_bytes_(room_bytes) {}
  [[nodiscard]] std::span<std::byte> bytes() const override { return real_->bytes(); }

  void back(std::span<const std::byte> range) override {
    if (offset_of(range) + range.size() > room_bytes_) throw Error("no space");
  }
  void persist(std::span<const std::byte> range) override { real_->persist(range); }

 private:
  std::unique_ptr<Region> real_;
  std::size_t room_bytes_;
};

class FailingMedium final : public Medium {
 public:
  explicit FailingMedium(std::size_t room_bytes)
      : Medium({"file", "failing"}), room_bytes_(room_bytes) {}
  [[nodiscard]] std::unique_ptr<Region> map(const CacheFile& file) override {
    return std::make_unique<FailingTier>(map_file(file), room_bytes_);
  }

 private:
  std::size_t room_bytes_;
};

class CachingTest : public EngineTest {
 protected:
  CachingTest() {
    write(random_datums(1000, 3500));  // 4 MB.
    options_.block_size = "64K";
    options_.sub_dataset_size = "384K";
    options_.batch_size = 16;
    options_.cache_size = "2M";
    options_.dram = "1M";
    options_.strategy = Strategy::fixed;
  }

  // One epoch in a run of its own, which reads nothing ahead for the next.
  EpochStats run(const Platform& with) {
    Engine engine(dataset_, options_, with, 1);
    const Batches batches = run_epoch(engine, 0);
    expect_each_record(batches, options_.repeat);
    EXPECT_LE(fs::is_directory(options_.cache) ? bytes_under(options_.cache) : 0,
              stated_cache_bytes(options_));
    scanned_ = engine.job().dataset.scanned_bytes() > 0;
    all_bytes_ = engine.job().order.layout().source_bytes();
    return engine.stats();
  }
  EpochStats run() { return run(platform()); }

  [[nodiscard]] fs::path cached(const std::string& extension) const {
    return files_under(options_.cache, extension).at(0);
  }

  bool scanned_ = false;
  std::uint64_t all_bytes_ = 0;
};

TEST_F(CachingTest, TheFirstEpochFillsTheResidentSetAndLaterOnesReadOnlyTheRest) {
  options_.repeat = 3;
  const auto engine = open();
  const std::uint64_t all = engine->job().order.layout().source_bytes();
  const std::uint64_t resident = all - engine->plan().placement.streamed_bytes;
  EXPECT_GT(resident, 2 * kMiB - 80 * kKiB);
  for (std::uint64_t epoch = 0; epoch < 3; ++epoch) {
    run_epoch(*engine, epoch);
    const EpochStats stats = engine->stats();
    EXPECT_EQ(stats.disk_bytes, epoch == 0 ? all : all - resident);
    EXPECT_EQ(stats.hit_bytes, all - stats.disk_bytes);
    EXPECT_EQ(stats.cache_written_bytes, epoch == 0 ? resident : 0);
    EXPECT_NEAR(static_cast<double>(stats.cache_read_bytes) / static_cast<double>(stats.bytes), 0.5,
                0.03);
  }
}

TEST_F(CachingTest, ReportedDiskBytesAreWhatWasReallyRead) {
  // Counts what really goes to the kernel.
  struct Counting final : ReadQueue {
    void push(const Call& call) override {
      *bytes += call.into.size();
      real->push(call);
    }
    void collect(std::vector<Result>& results, unsigned at_least) override {
      real->collect(results, at_least);
    }
    std::unique_ptr<ReadQueue> real = make_pread_queue();
    std::atomic<std::uint64_t>* bytes = nullptr;
  };
  std::atomic<std::uint64_t> bytes = 0;
  run();
  Platform counted = platform();
  counted.io.make_queue = [&] {
    auto queue = std::make_unique<Counting>();
    queue->bytes = &bytes;
    return queue;
  };
  const EpochStats stats = run(counted);
  EXPECT_EQ(bytes, stats.disk_bytes + 2 * kPageBytes);  // And the two meta pages.
}

TEST_F(CachingTest, ReadingRunsAheadIntoTheNextEpoch) {
  options_.strategy = Strategy::none;
  const auto engine = open();
  run_epoch(*engine, 0);
  engine->start_epoch(1);
  // No batch of it is taken, and yet the window fills.
  while (engine->stats().disk_bytes < engine->plan().placement.window_bytes / 2)
    std::this_thread::yield();
  EXPECT_EQ(engine->stats().records, 0);
}

TEST_F(CachingTest, SlidingWritesAllThroughTheTierAndKeepsNothing) {
  options_.strategy = Strategy::sliding;
  for (int round = 0; round < 2; ++round) {
    const EpochStats stats = run();
    EXPECT_EQ(stats.disk_bytes, all_bytes_);
    EXPECT_EQ(stats.cache_written_bytes, all_bytes_);
    EXPECT_EQ(stats.cache_read_bytes, stats.bytes);
    EXPECT_THAT(files_under(options_.cache), ElementsAre(cached(".index")));
  }
}

TEST_F(CachingTest, ALaterRunIsWarmWhateverItsSeedOrderOrLargerBudget) {
  const std::uint64_t resident = run().cache_written_bytes;
  EXPECT_TRUE(scanned_);
  options_.seed = 5;
  EXPECT_EQ(run().hit_bytes, resident);
  EXPECT_FALSE(scanned_);
  options_.cache_size = "8M";
  EXPECT_EQ(run().hit_bytes, resident);
  options_.order = Order::full;
  EXPECT_EQ(run().disk_bytes, 0);
  options_.cache_size = "1M";
  options_.order = Order::sub_dataset;
  EXPECT_EQ(run().cache_written_bytes, 0);
  EXPECT_THAT(notes_->warnings(), IsEmpty());
}

TEST_F(CachingTest, ItIsDroppedWhenTheSourceChangesEvenAtTheSameSizeAndTime) {
  options_.cache_size = "16M";
  run();
  const auto time = fs::last_write_time(data_file_);
  const std::uint64_t size = fs::file_size(data_file_);
  write(random_datums(1000, 3500, 1));
  fs::last_write_time(data_file_, time);
  ASSERT_EQ(fs::file_size(data_file_), size);
  EXPECT_EQ(run().hit_bytes, 0);
  EXPECT_EQ(files_under(options_.cache).size(), 2);
}

TEST_F(CachingTest, DamageCostsOneWarningAndHeals) {
  const std::vector<std::function<void()>> damages{
      [&] { flip_bit(cached(".blocks"), kMiB); },
      [&] { flip_bit(cached(".blocks"), 8); },   // Its version.
      [&] { flip_bit(cached(".blocks"), 70); },  // A seal.
      [&] { flip_bit(cached(".index"), 500); }, [&] { fs::resize_file(cached(".index"), 0); }};
  const std::uint64_t resident = run().cache_written_bytes;
  for (const auto& damage : damages) {
    damage();
    run();
    EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("damaged")));
    EXPECT_EQ(run().hit_bytes, resident);
    EXPECT_THAT(notes_->warnings(), IsEmpty());
  }
}

TEST_F(CachingTest, WithoutAUsableDirectoryEveryStrategyGoesOnInTheSameOrder) {
  const Batches expected = run_epoch(*open(), 0);
  options_.cache = data_file_ / "cache";
  for (const Strategy strategy : {Strategy::automatic, Strategy::sliding, Strategy::fixed}) {
    options_.strategy = strategy;
    EXPECT_EQ(run_epoch(*open(), 0), expected);
    EXPECT_THAT(notes_->warnings(),
                ElementsAre(AllOf(HasSubstr("without a cache"), HasSubstr(options_.cache))));
  }
  // Even if DRAM cannot take over the window.
  options_.strategy = Strategy::sliding;
  options_.dram = "200K";
  const auto engine = open();
  EXPECT_EQ(run_epoch(*engine, 0), expected);
  EXPECT_GT(engine->stats().single_reads, 0);
}

TEST_F(CachingTest, ATierThatFillsUpCostsOnlySpeed) {
  for (const Strategy strategy : {Strategy::fixed, Strategy::sliding}) {
    for (const std::size_t room_bytes : {std::uint64_t{0}, 200 * kKiB}) {
      options_.strategy = strategy;
      Platform failing = platform();
      failing.medium = std::make_shared<FailingMedium>(room_bytes);
      run(failing);
      EXPECT_THAT(notes_->warnings(), Contains(HasSubstr("no space")));
    }
  }
}

TEST_F(CachingTest, ACacheRemovedDuringARunHarmsNothing) {
  const auto engine = open();
  run_epoch(*engine, 0);
  fs::remove_all(options_.cache);
  expect_each_record(run_epoch(*engine, 1), 1);
}

TEST_F(CachingTest, JobsFillOneResidentSetTogether) {
  options_.cache_size = "8M";
  std::atomic<std::uint64_t> written = 0;
  {
    std::vector<std::jthread> jobs;
    for (options_.seed = 0; options_.seed < 3; ++options_.seed) {
      jobs.emplace_back([&, engine = std::make_shared<Engine>(dataset_, options_, platform(), 1)] {
        expect_each_record(run_epoch(*engine, 0), 1);
        written += engine->stats().cache_written_bytes;
      });
    }
  }
  EXPECT_EQ(run().disk_bytes, 0);
  EXPECT_EQ(written, all_bytes_);
}

class CachingOnTier : public CachingTest, public ::testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Each, CachingOnTier, ::testing::Values("auto", "emulated"));

TEST_P(CachingOnTier, AForkedChildHoldsNothingOfTheCache) {
  options_.set("tier", GetParam());
  std::unique_ptr<Engine> engine = open();
  std::array<int, 2> ends{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  char byte = 0;
  const pid_t child = ::fork();
  if (child == 0) ::_exit(::write(ends[1], &byte, 1) + ::read(ends[1], &byte, 1) == 2 ? 0 : 1);
  ASSERT_EQ(::read(ends[0], &byte, 1), 1);
  const CacheDirectory cache(options_.cache, kGiB, CacheDirectory::Eviction::forbidden, *notes_);
  const auto in_use = [&] {
    // The child does keep an emulated tier's timeline, which is one page.
    return std::ranges::count_if(cache.files(), [](const CacheDirectory::Listed& file) {
      return file.in_use && !file.name.ends_with("emulated-nvram.tmp");
    });
  };
  EXPECT_GE(in_use(), 2);
  engine.reset();
  EXPECT_EQ(in_use(), 0);
  EXPECT_EQ(::write(ends[0], &byte, 1), 1);
  ::waitpid(child, nullptr, 0);
  for (const int end : ends) ::close(end);
}

TEST_F(CachingTest, AutoLeavesTheDefaultCacheUnusedOnTheDatasOwnDisk) {
  options_.strategy = Strategy::automatic;
  options_.cache.clear();
  ::setenv("XDG_CACHE_HOME", (directory_ / "home").c_str(), 1);
  EXPECT_EQ(run().cache_written_bytes, 0);
  EXPECT_THAT(notes_->all(), Contains(HasSubstr("on the dataset's own disk")));

  // Nor is it counted on for a window.
  options_.dram = "300K";
  EXPECT_THAT(message_of<Error>([&] { open(); }), HasSubstr("set `dram` to at least"));
  options_.dram = "1M";

  const TempDirectory memory("/dev/shm");
  ::setenv("XDG_CACHE_HOME", memory.path().c_str(), 1);
  EXPECT_GT(run().cache_written_bytes, 0);
  EXPECT_EQ(files_under(memory / "forebay", ".blocks").size(), 1);
  ::unsetenv("XDG_CACHE_HOME");
}

TEST_F(CachingTest, ANamedCacheOnTheDatasOwnDeviceIsUsedWithANote) {
  options_.cache = directory_ / "unmounted";
  EXPECT_GT(run().cache_written_bytes, 0);
  EXPECT_THAT(notes_->all(), Contains(HasSubstr("is on the dataset's own device")));
}

TEST_F(CachingTest, BudgetsThatCannotWorkAreRefusedWithTheLeastThatCan) {
  options_.dram = "300K";
  EXPECT_THAT(message_of<Error>([&] { open(); }), HasSubstr("set `dram` to at least"));
  options_.strategy = Strategy::sliding;
  options_.cache_size = "100K";
  EXPECT_THAT(message_of<Error>([&] { open(); }), HasSubstr("set `cache-size` to at least"));
}

TEST_F(CachingTest, InsistingOnDaxFailsWithoutItAndLeavesTheCacheAsItWas) {
  const std::uint64_t resident = run().cache_written_bytes;
  const std::uint64_t used = bytes_under(options_.cache);
  options_.tier = "dax";
  options_.cache_size = "3M";
  EXPECT_THAT(message_of<Error>([&] { open(); }), HasSubstr("not on a DAX file system"));
  EXPECT_EQ(bytes_under(options_.cache), used);
  options_.tier = "auto";
  EXPECT_EQ(run().hit_bytes, resident);
}

TEST_F(CachingTest, AJobThatFindsNoRoomForItsWindowStillSharesTheResidentSet) {
  options_.strategy = Strategy::automatic;
  options_.dram = "400K";
  const auto first = open();
  ASSERT_TRUE(first->plan().placement.window_in_tier);
  const auto second = open();
  EXPECT_GE(second->plan().placement.resident_blocks, first->plan().placement.resident_blocks);
  expect_each_record(run_epoch(*second, 0), 1);
}

TEST_F(CachingTest, SlidingStreamsThroughDramIfOthersLeaveItScraps) {
  const auto holder = open();
  options_.strategy = Strategy::sliding;
  options_.cache_size = "2200K";
  const auto engine = open();
  expect_each_record(run_epoch(*engine, 0), 1);
  EXPECT_EQ(engine->stats().single_reads, 0);
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("other jobs hold the rest")));
}

}  // namespace
}  // namespace forebay::test
