#include "emulation/disk_layout.hpp"
#include "emulation/disk_model.hpp"
#include "emulation/page_cache_cap.hpp"
#include "tests/support/files.hpp"

namespace forebay::test {
namespace {

class DiskModelTest : public ::testing::Test {
 protected:
  // The milliseconds that a lone read takes.
  double read(std::uint64_t offset, std::uint64_t size) {
    disk_.add(0, {offset, size}, now_);
    const double start = std::exchange(now_, disk_.serve_next().finish_seconds);
    return 1000 * (now_ - start);
  }

  DiskModel disk_{DiskProfile{}, 1000 * kGiB};
  double now_ = 0;
};

TEST_F(DiskModelTest, ChargesForTransfersGapsAndSeeks) {
  EXPECT_NEAR(read(0, 3'000'000), 20, 1e-6);
  EXPECT_NEAR(read(3'000'000, 150'000), 1, 1e-6);
  EXPECT_NEAR(read(4'200'000, 150'000), 7 + 1, 1e-6);  // It reads through a gap of 7 ms,
  EXPECT_EQ(disk_.counters().seeks, 0);
  EXPECT_NEAR(read(6'000'000, 150'000), 8 + 1, 1e-6);  // but not one of 11.
  EXPECT_NEAR(read(5'900'000, 150'000), 8 + 1, 1e-6);  // The head never passed that.
  EXPECT_EQ(disk_.counters().seeks, 2);
  EXPECT_EQ(disk_.counters().bytes, 3'600'000);
}

TEST_F(DiskModelTest, ServesTheLastTwoMegabytesFree) {
  read(0, 5'000'000);
  EXPECT_EQ(read(3'000'000, 1'000'000), 0);
  EXPECT_NEAR(read(4'850'000, 300'000), 1, 1e-6);
  EXPECT_NEAR(read(3'000'000, 150'000), 8 + 1, 1e-6);
}

TEST_F(DiskModelTest, RandomBlocksReachTheRatesOfARealDisk) {
  std::uint64_t offset = 1000 * kGiB;
  for (const auto& [mebibytes, rate] : {std::pair{4U, 117}, {16, 140}, {32, 145}}) {
    offset -= kGiB;
    EXPECT_NEAR(static_cast<double>(mebibytes * kMiB) / read(offset, mebibytes * kMiB) / 1000, rate,
                0.5);
  }
}

TEST_F(DiskModelTest, TheElevatorSweepsUpAndStartsOver) {
  read(50 * kMiB, kPageBytes);
  for (const std::uint64_t place : {70, 10, 90, 30, 60})
    disk_.add(place, {place * kMiB, kPageBytes}, 0);
  std::vector<std::uint64_t> served;
  while (!disk_.idle()) served.push_back(disk_.serve_next().id);
  EXPECT_THAT(served, ElementsAre(60, 70, 90, 10, 30));
}

TEST_F(DiskModelTest, IdleTimeIsNotSavedUp) {
  now_ = 100;
  EXPECT_NEAR(read(0, 150'000), 1, 1e-6);
}

TEST_F(DiskModelTest, WhileIdleItReadsOnByOneMegabyte) {
  read(0, 3'000'000);
  now_ += 0.002;
  EXPECT_NEAR(read(3'000'000, 450'000), 1, 1e-4);
  now_ += 100;
  EXPECT_EQ(read(1'450'000, 150'000), 0);  // Which costs nothing of what it has passed.
  EXPECT_NEAR(read(3'450'000, 1'300'000), 2, 1e-4);
}

TEST_F(DiskModelTest, AnHddIsSlowerOnItsInnerTracks) {
  const DiskProfile hdd = DiskProfile::named("hdd");
  disk_ = DiskModel(hdd, 1'000'000'000);
  EXPECT_NEAR(read(0, 175'000), 1, 1e-6);
  EXPECT_NEAR(read(999'917'000, 83'000), 12.4 + 1, 1e-3);
  double milliseconds = -12.4;
  for (std::uint64_t at = 0; at < 1'000'000'000; at += 1'000'000)
    milliseconds += read(at, 1'000'000);
  EXPECT_NEAR(1e12 / milliseconds, hdd.mean_rate(), 1e5);
}

TEST_F(DiskModelTest, Gp3RationsReadsAndBytesAndOverlapsItsLatency) {
  for (const auto& [size, seconds] : {std::pair{4 * kKiB, 1.0}, {kMiB, 24.0}}) {
    disk_ = DiskModel(DiskProfile::named("gp3"), 1000 * kGiB);
    for (std::uint64_t id = 0; id < 3000; ++id) disk_.add(id, {id * 10 * kMiB, size}, 0);
    while (!disk_.idle()) now_ = disk_.serve_next().finish_seconds;
    EXPECT_NEAR(now_, seconds + 0.001, 1e-6);
  }
}

TEST(DiskProfile, NamesTheProfilesThatThereAre) {
  EXPECT_EQ(DiskProfile::named("nfs").mean_rate(), 117e6);
  EXPECT_THAT(message_of<OptionError>([] { DiskProfile::named("ssd"); }),
              HasSubstr("reference, hdd, gp3, nfs"));
}

TEST(DiskLayout, LaysFilesOutInPathOrderAndEscapesLoops) {
  const TempDirectory tree;
  for (const char* name : {"c", "a/z", "a/b/x", "b"}) write_file(tree / name, "12345");
  fs::create_directory_symlink(tree.path(), tree / "a" / "loop");
  fs::create_symlink("nowhere", tree / "dangling");
  const DiskLayout layout(tree.path());
  std::vector<std::string> files;
  for (const DiskLayout::Node& node : layout.nodes()) {
    if (S_ISREG(node.status.st_mode))
      files.push_back(node.name + "@" + std::to_string(node.disk_offset));
  }
  EXPECT_THAT(files, ElementsAre("x@0", "z@4096", "b@8192", "c@12288"));
  EXPECT_EQ(layout.nodes()[layout.find(0, "c").value()].path, tree / "c");
  EXPECT_FALSE(layout.find(0, "x"));
  EXPECT_TRUE(DiskLayout(tree / "c").find(0, "c"));
}

TEST(PageCacheCap, DropsTheOldestPagesAndCountsEachOnce) {
  PageCacheCap cap(4 * kPageBytes);
  EXPECT_THAT(cap.admit({1, {0, 3 * kPageBytes}}), IsEmpty());
  EXPECT_THAT(cap.admit({1, {0, kPageBytes}}), IsEmpty());
  EXPECT_THAT(cap.admit({2, {0, kPageBytes}}), IsEmpty());
  const auto dropped = cap.admit({2, {kPageBytes, kPageBytes}});
  ASSERT_EQ(dropped.size(), 1);
  EXPECT_EQ(dropped[0].file, 1);
  EXPECT_EQ(dropped[0].pages.offset, kPageBytes);
  EXPECT_EQ(dropped[0].pages.size, 2 * kPageBytes);
}

}  // namespace
}  // namespace forebay::test
