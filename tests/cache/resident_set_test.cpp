#include "cache/resident_set.hpp"

#include <sys/stat.h>

#include "base/checksum.hpp"
#include "base/units.hpp"
#include "tests/support/files.hpp"

namespace forebay::test {
namespace {

using Claim = ResidentSet::Claim;
using namespace std::string_literals;

// Records the state of the medium after each flush, as a power cut would leave it.
class RecordingTier final : public Region {
 public:
  RecordingTier(std::unique_ptr<Region> real, std::vector<std::string>& states)
      : real_(std::move(real)), states_(states) {
    states_.assign(1, std::string(real_->bytes().size(), '\0'));
  }
  [[nodiscard]] std::span<std::byte> bytes() const override { return real_->bytes(); }

  void back(std::span<const std::byte> /*range*/) override {}

  void persist(std::span<const std::byte> range) override {
    std::string state = states_.back();
    states_.push_back(state.replace(offset_of(range), range.size(), as_string(range)));
  }

 private:
  std::unique_ptr<Region> real_;
  std::vector<std::string>& states_;
};

class ResidentSetTest : public ::testing::Test {
 protected:
  static constexpr std::uint64_t kKey = 7;

  CacheFile reserve(std::uint32_t blocks) {
    return cache_.reserve(
        "set", ResidentSet::file_bytes(slots_, blocks),
        [&](const CacheFile& shorter) { ResidentSet::unseal_past_end(shorter, slots_); });
  }

  ResidentSet open(std::uint32_t blocks = 3) {
    CacheFile file = reserve(blocks);
    std::unique_ptr<Region> tier = map_file(file);
    return {std::move(file), std::move(tier), kKey, {*medium_, slots_, notes_}};
  }

  static void fill(ResidentSet& set, std::uint32_t slot) {
    ASSERT_EQ(set.claim(slot), Claim::to_fill);
    std::fill(set.place(slot).begin(), set.place(slot).end(), static_cast<std::byte>('a' + slot));
    set.commit(slot);
  }

  TempDirectory root_;
  QuietNotes notes_;
  CacheDirectory cache_{root_.path(), kGiB, CacheDirectory::Eviction::allowed, notes_};
  std::unique_ptr<Medium> medium_ = file_medium(&cache_);
  fs::path path_ = cache_.path() / "set";
  SlotTable slots_{std::vector<std::uint64_t>{4096, 8192, 12288, 4096}};
};

TEST(SlotTable, EveryPrefixIsSpreadEvenly) {
  const SlotTable slots(std::vector<std::uint64_t>(1000, 1));
  for (const std::uint32_t kept : {100U, 250U, 500U, 900U}) {
    EXPECT_EQ(slots.fitting(0, kept), kept);
    for (std::uint32_t first = 0; first + 20 <= 1000; ++first) {
      int in_stretch = 0;
      for (std::uint32_t block = first; block < first + 20; ++block)
        in_stretch += slots.slot_of(BlockId{block}) < kept ? 1 : 0;
      ASSERT_NEAR(in_stretch, kept / 50.0, 2);
    }
  }
}

TEST_F(ResidentSetTest, KeepsWhatWasCommittedAndNothingElse) {
  {
    ResidentSet set = open();
    fill(set, 0);
    ASSERT_EQ(set.claim(1), Claim::to_fill);
    set.place(1)[0] = std::byte{1};
  }
  ResidentSet set = open();
  EXPECT_EQ(set.claim(0), Claim::present);
  EXPECT_EQ(set.claim(1), Claim::to_fill);
  EXPECT_THAT(notes_.warnings(), IsEmpty());
}

TEST_F(ResidentSetTest, OnlyOneProcessFillsABlock) {
  ResidentSet second = open();
  {
    ResidentSet first = open();
    ASSERT_EQ(first.claim(0), Claim::to_fill);
    EXPECT_EQ(second.claim(0), Claim::unavailable);
    fill(first, 1);
    EXPECT_EQ(second.claim(1), Claim::present);
  }
  EXPECT_EQ(second.claim(0), Claim::to_fill);
}

TEST_F(ResidentSetTest, ADamagedBlockIsFilledAgainWithAWarning) {
  ResidentSet set = open();
  fill(set, 1);
  set.place(1).back() ^= std::byte{1};
  EXPECT_EQ(open().claim(1), Claim::to_fill);
  EXPECT_THAT(notes_.warnings(), ElementsAre(HasSubstr("damaged")));
}

TEST_F(ResidentSetTest, GrowsAndShrinksAroundWhatItHolds) {
  {
    ResidentSet set = open(3);
    for (std::uint32_t slot = 0; slot < 3; ++slot) fill(set, slot);
  }
  EXPECT_EQ(open(4).claim(2), Claim::present);
  // As by a job that is killed at once, or that another one overtakes.
  EXPECT_EQ(reserve(2).size_bytes, ResidentSet::file_bytes(slots_, 2));
  EXPECT_EQ(open(4).claim(2), Claim::to_fill);
  EXPECT_EQ(open(1).size(), 1);
  EXPECT_EQ(open(4).claim(0), Claim::present);
  EXPECT_EQ(open(4).claim(2), Claim::to_fill);
  EXPECT_THAT(notes_.warnings(), IsEmpty());
}

TEST_F(ResidentSetTest, MayBeCutAnywhere) {
  slots_ = SlotTable(std::vector<std::uint64_t>(300, kPageBytes));  // A table of three pages.
  for (std::uint64_t pages = 1; pages <= 6; ++pages) {
    fs::remove(path_);
    {
      ResidentSet set = open();
      for (std::uint32_t slot = 0; slot < 3; ++slot) fill(set, slot);
    }
    fs::resize_file(path_, pages * kPageBytes);
    ResidentSet set = open();
    for (std::uint32_t slot = 0; slot < 3; ++slot)
      EXPECT_EQ(set.claim(slot), 3 + slot < pages ? Claim::present : Claim::to_fill);
  }
  EXPECT_THAT(notes_.warnings(), IsEmpty());
}

TEST_F(ResidentSetTest, NoPowerCutLeavesASealWithoutItsBlock) {
  std::vector<std::string> states;
  {
    CacheFile file = reserve(3);
    auto tier = std::make_unique<RecordingTier>(map_file(file), states);
    ResidentSet set(std::move(file), std::move(tier), kKey, {*medium_, slots_, notes_});
    fill(set, 2);
  }
  for (const std::string& state : states) {
    write_file(path_, state);
    EXPECT_EQ(open().claim(2), &state == &states.back() ? Claim::present : Claim::to_fill);
  }
  EXPECT_THAT(notes_.warnings(), IsEmpty());
}

// Users' caches hold these bytes. If this fails, raise the version.
TEST_F(ResidentSetTest, Version3IsAsDocumented) {
  ResidentSet set = open(2);
  fill(set, 1);
  const auto word = [](std::uint64_t value) {
    return as_string(std::as_bytes(std::span(&value, 1)));
  };
  const std::string block(12288, 'b');  // Block 2 ranks second.
  std::string expected = "FBYBLOCK" + word(3) + word(kKey) + word(4) + std::string(32, '\0');
  std::uint64_t start = kPageBytes;
  for (const auto& [pages, number] : {std::pair(2, 0), {5, 2}, {7, 1}, {8, 3}}) {
    const std::uint64_t end = pages * kPageBytes;
    const std::string place = word(std::exchange(start, end)) + word(end);
    expected += word(number == 2 ? checksum(block, kKey + 2) : 0) + place +
                word(checksum(place, number) << 32U | number);
  }
  expected.resize(2 * kPageBytes);
  EXPECT_TRUE(read_file(path_) == expected + block);

  EXPECT_TRUE(ResidentSet::is_usable(reserve(2), kKey));
  EXPECT_FALSE(ResidentSet::is_usable(reserve(2), kKey + 1));
  overwrite(path_, 8, "\x01");
  EXPECT_FALSE(ResidentSet::is_usable(reserve(2), kKey));
}

TEST_F(ResidentSetTest, TheTierIsPreallocated) {
  const ResidentSet set = open();
  struct stat status {};
  ASSERT_EQ(::stat(path_.c_str(), &status), 0);
  EXPECT_GE(status.st_blocks * 512, status.st_size);
}

TEST_F(ResidentSetTest, FlushesByCacheLineWhereLibpmem2ReportsThat) {
  EXPECT_EQ(medium_->traits().kind, "file");
  ::setenv("PMEM2_FORCE_GRANULARITY", "CACHE_LINE", 1);
  EXPECT_EQ(file_medium(&cache_)->traits().kind, "dax");
  ResidentSet set = open();
  ::unsetenv("PMEM2_FORCE_GRANULARITY");
  fill(set, 0);
  EXPECT_EQ(open().claim(0), Claim::present);
}

}  // namespace
}  // namespace forebay::test
