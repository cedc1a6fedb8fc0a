#include "emulation/paced_queue.hpp"
#include "emulation/power_cut_region.hpp"
#include "tests/support/files.hpp"

namespace forebay::test {
namespace {

TEST(NvramProfile, OverridesApplyInAnyOrderAndWriteScalesTheRest) {
  EXPECT_EQ(NvramProfile::parse("").name, "optane");
  EXPECT_EQ(NvramProfile::parse("cxl").granule_bytes, 64);
  const NvramProfile profile = NvramProfile::parse("optane:write-24=1GB:write=1.1GB/s,read=1GB");
  EXPECT_DOUBLE_EQ(profile.write_rate_with(1), 1.1e9);
  EXPECT_DOUBLE_EQ(profile.write_rate_with(8), 0.75e9);
  EXPECT_DOUBLE_EQ(profile.write_rate_with(16), 0.875e9);
  EXPECT_DOUBLE_EQ(profile.write_rate_with(200), 1e9);
  EXPECT_EQ(profile.thread_read_rate, 1e9);
  EXPECT_DOUBLE_EQ(NvramProfile::parse("latency-ns=169").latency_seconds, 169e-9);
}

TEST(NvramProfile, MistakesAreNamed) {
  for (const auto& mistake : std::vector<std::pair<const char*, const char*>>{
           {"dram", "optane, optane-x6, cxl"},
           {"optane:speed=1G", "read, thread-read, write"},
           {"optane:cxl", "as in emulated:optane:write=1GB"},
           {"write=300", "write: '300' is below 100KB a second"},
           {"latency-ns=-1", "nanoseconds"},
           {"granularity=0", "power of two"}}) {
    EXPECT_THAT(message_of<OptionError>([&] { NvramProfile::parse(mistake.first); }),
                HasSubstr(mistake.second));
  }
}

class NvramModelTest : public ::testing::Test {
 protected:
  // The model never touches them.
  [[nodiscard]] NvramModel::Range range(std::uint64_t offset, std::uint64_t size) const {
    return memory_.bytes().subspan(offset, size);
  }

  // Keeps the device busy with so many readers and writers, each taking a MiB in its turn.
  double saturated_rate(unsigned readers, unsigned writers) {
    const NvramModel::Range piece = range(0, kMiB);
    now_ += std::chrono::seconds(10);
    Clock::time_point first;
    Clock::time_point last;
    for (int round = 0; round <= 100; ++round) {
      for (unsigned i = 0; i < readers; ++i) last = model_.load({&piece, 1}, now_).finished;
      for (unsigned i = 0; i < writers; ++i) last = model_.store(i, piece, now_).finished;
      if (round == 0) first = last;
    }
    return 100.0 * (readers + writers) * kMiB / std::chrono::duration<double>(last - first).count();
  }

  Mapping memory_ = Mapping::anonymous(kMiB);
  NvramModel::Timeline timeline_{};
  NvramModel model_{NvramProfile::parse("optane"), timeline_};
  Clock::time_point now_{std::chrono::hours(1)};
};

TEST_F(NvramModelTest, HasOptanesRatesAndAnEvenMixGetsHalf) {
  EXPECT_NEAR(saturated_rate(4, 0), 6.5e9, 1e6);
  EXPECT_NEAR(saturated_rate(0, 24), 0.8e9, 1e6);
  EXPECT_NEAR(saturated_rate(0, 8), 1.5e9, 1e6);
  EXPECT_NEAR(saturated_rate(0, 1), 2.2e9, 1e6);  // The others have gone, and no longer count.
  EXPECT_NEAR(saturated_rate(1, 1), 6.5e9 / 2, 0.05e9);
}

TEST_F(NvramModelTest, ChargesWholeGranulesAndALatencyForEachLoad) {
  const std::array ranges{range(0, 1), range(255, 2), range(1024, 256), range(5000, 0)};
  const NvramModel::Charge charge = model_.load(ranges, now_);
  EXPECT_EQ(charge.bytes, 256 + 512 + 256);
  EXPECT_DOUBLE_EQ(charge.thread_seconds, 4 * 305e-9 + 256 / 2.9e9);
  EXPECT_EQ(model_.store(0, range(64, 64), now_).bytes, 256);
}

TEST_F(NvramModelTest, SavesUpNoMoreIdleTimeThanItsSlack) {
  EXPECT_EQ(model_.store(0, range(0, 0), now_).finished, now_ - NvramModel::kSlack);
}

class EmulatedNvramTest : public ::testing::Test {
 protected:
  std::shared_ptr<EmulatedNvram> device(const char* profile) {
    return std::make_shared<EmulatedNvram>(NvramProfile::parse(profile), &cache_, 0, notes_);
  }
  std::unique_ptr<Region> tier_of(Medium& medium) {
    std::unique_ptr<Region> tier = medium.map(cache_.unnamed_file(kMiB));
    tier->back(tier->bytes());
    return tier;
  }

  TempDirectory root_;
  std::shared_ptr<QuietNotes> notes_ = std::make_shared<QuietNotes>();
  CacheDirectory cache_{root_.path(), kGiB, CacheDirectory::Eviction::allowed, *notes_};
};

TEST_F(EmulatedNvramTest, LoadsWaitForWhatAnotherJobHasAskedOfTheDevice) {
  const auto writer = device("write=10MB");
  const auto reader = device("optane");
  const std::unique_ptr<Region> tier = tier_of(*writer);
  const auto start = Clock::now();
  writer->store(writer->new_writer(), tier->bytes(), start);
  const Medium::Range range = tier->bytes().first(1);
  reader->did_read({&range, 1}, Clock::now());
  EXPECT_GE(seconds_since(start), 0.1);
  EXPECT_EQ(reader->traffic().value().read_bytes, 256);
  EXPECT_EQ(reader->traffic().value().written_bytes, 0);
}

TEST_F(EmulatedNvramTest, SaysWhenTheHostWasTooSlow) {
  const auto nvram = device("cxl");
  const Medium::Range nothing;
  nvram->did_read({&nothing, 1}, Clock::now() - std::chrono::seconds(1));
  EXPECT_GT(nvram->traffic().value().late_seconds, 0.9);
  EXPECT_THAT(notes_->all(), Contains(HasSubstr("more slowly than its profile")));
}

TEST_F(EmulatedNvramTest, OnlyReadsIntoItsTiersArePacedAndCounted) {
  const auto nvram = device("write=10MB");
  const std::unique_ptr<Region> tier = tier_of(*nvram);
  const UniqueFd source = memory_file("source", kMiB);
  std::vector<std::byte> dram(kMiB);
  const auto queue = pace_stores(make_pread_queue(), nvram);

  const auto start = Clock::now();
  queue->push({source.get(), 0, dram, 0});
  queue->push({source.get(), 0, tier->bytes().first(kMiB / 2), 1});
  queue->push({source.get(), 0, tier->bytes().last(kMiB / 2), 2});
  queue->push({-1, 0, tier->bytes(), 3});
  std::vector<ReadQueue::Result> results;
  while (results.size() < 4) queue->collect(results, 1);
  EXPECT_GE(seconds_since(start), 0.1);
  EXPECT_EQ(nvram->traffic().value().written_bytes, kMiB);
}

TEST_F(EmulatedNvramTest, APowerCutKeepsWhatWasFlushedAndLosesSomeOfTheRest) {
  const auto after_cut = [&](std::uint64_t seed) {
    const CacheFile file = cache_.unnamed_file(4 * kPageBytes);
    std::ranges::fill(map_file(file)->bytes(), std::byte{'o'});
    PowerCutRegion tier(map_file(file));
    const auto page = [&](std::uint64_t number) {
      return tier.bytes().subspan(number * kPageBytes, kPageBytes);
    };
    tier.back(tier.bytes().first(3 * kPageBytes));
    std::ranges::fill(tier.bytes().first(2 * kPageBytes), std::byte{'n'});
    tier.persist(page(0));
    const std::uint64_t lost = tier.cut_power(seed);
    tier.back(page(3));
    std::ranges::fill(tier.bytes(), std::byte{'x'});
    tier.persist(tier.bytes());
    tier.reboot();

    EXPECT_EQ(as_string(page(0)), std::string(kPageBytes, 'n'));
    EXPECT_EQ(std::ranges::count(page(1), std::byte{'o'}), lost);
    EXPECT_EQ(std::ranges::count(page(1), std::byte{'n'}), kPageBytes - lost);
    EXPECT_TRUE(lost > 0 && lost < kPageBytes);
    EXPECT_EQ(as_string(tier.bytes().last(2 * kPageBytes)), std::string(2 * kPageBytes, 'o'));
    return as_string(page(1));
  };
  EXPECT_EQ(after_cut(1), after_cut(1));
  EXPECT_NE(after_cut(1), after_cut(2));
}

}  // namespace
}  // namespace forebay::test
