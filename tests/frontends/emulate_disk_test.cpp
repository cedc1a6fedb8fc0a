#include <fcntl.h>
#include <sys/xattr.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "base/posix.hpp"
#include "base/units.hpp"
#include "tests/support/lmdb_fixture.hpp"
#include "tests/support/process.hpp"

namespace forebay::test {
namespace {

using Json = nlohmann::json;

class EmulateDiskTest : public ::testing::Test {
 protected:
  void SetUp() override {
    write_lmdb(source_ / "db", random_datums(1000, 12'000));
    for (int i = 0; i < 300; ++i)
      write_file(source_ / "many" / key_for(static_cast<std::uint64_t>(i)), std::to_string(i));
    disk_.emplace(forebay_command({"emulate-disk", source_, mount_, "--seek-ms", "1",
                                   "--page-cache", "4M", "--keep-pages", "--json"}));
    const bool mounted = disk_->wait_until(
        [&] { return disk_->err().find("is an emulated disk") != std::string::npos; });
    SKIP_UNLESS(mounted, "FUSE: " + disk_->err());
  }

  void TearDown() override {
    disk_->signal(SIGTERM);
    const Exit exit = disk_->wait();
    if (IsSkipped()) return;
    EXPECT_EQ(exit.status, 0) << exit.err;
    EXPECT_GT(Json::parse(exit.out)["bytes"], 0);
    EXPECT_TRUE(fs::is_empty(mount_));
  }

  [[nodiscard]] Json counters() const {
    std::array<char, 512> text{};
    EXPECT_GT(::getxattr(mount_.c_str(), "user.forebay.counters", text.data(), text.size() - 1), 0);
    return Json::parse(text.data());
  }

  TempDirectory directory_;
  fs::path source_ = directory_ / "source";
  fs::path mount_ = directory_ / "mount";
  fs::path data_file_ = mount_ / "db" / "data.mdb";
  std::optional<Process> disk_;
};

TEST_F(EmulateDiskTest, ShowsTheSameTreeReadOnly) {
  const std::vector<fs::path> files = files_under(mount_);
  EXPECT_EQ(files.size(), 302);
  for (const fs::path& file : files) {
    EXPECT_TRUE(read_file(file) == read_file(source_ / fs::relative(file, mount_))) << file;
  }
  EXPECT_TRUE(read_with_liblmdb(mount_ / "db") == read_with_liblmdb(source_ / "db"));
  EXPECT_FALSE(UniqueFd(::open(data_file_.c_str(), O_RDWR)));
  EXPECT_FALSE(fs::exists(mount_ / "absent"));
}

TEST_F(EmulateDiskTest, IsNeverFasterThanItsModel) {
  const auto start = Clock::now();
  const auto size = static_cast<double>(read_file(data_file_).size());
  EXPECT_GE(seconds_since(start), size / 150e6);
  EXPECT_GE(counters()["bytes"], size);
}

TEST_F(EmulateDiskTest, KeepsItsPagesWithinTheCap) {
  EXPECT_TRUE(holds_on_some_try([&] {
    read_file(data_file_);
    EXPECT_TRUE(disk_->wait_until([&] { return cached_bytes(data_file_) <= 4 * kMiB; }));
    return cached_bytes(data_file_) > 2 * kMiB;
  }));
}

TEST_F(EmulateDiskTest, ChargesOnlyForPagesThatTheCapHasDropped) {
  const auto cost_of = [&](const fs::path& file) {
    drop_cached_pages(file);
    const std::uint64_t before = counters()["bytes"];
    EXPECT_TRUE(read_file(file) == read_file(source_ / fs::relative(file, mount_)));
    return counters()["bytes"].get<std::uint64_t>() - before;
  };
  const fs::path small = mount_ / "many" / key_for(299);
  EXPECT_EQ(cost_of(small), 3);
  EXPECT_EQ(cost_of(small), 0);
  EXPECT_GE(cost_of(data_file_), fs::file_size(data_file_));
  EXPECT_EQ(cost_of(small), 3);
}

TEST_F(EmulateDiskTest, CountsWhatForebayReports) {
  const Exit exit = run_forebay({"read", mount_ / "db", "--cache", directory_ / "cache",
                                 "--cache-size", "6M", "--dram", "4M", "--batch-size", "8",
                                 "--epochs", "3", "--disk-rate", "150MB", "--json"});
  ASSERT_EQ(exit.status, 0) << exit.err;
  const Json report = Json::parse(exit.out);
  auto reported =
      report["open"]["disk_bytes"].get<std::uint64_t>() + 2 * kPageBytes;  // The meta pages.
  for (const Json& epoch : report["epochs"]) reported += epoch["disk_bytes"].get<std::uint64_t>();
  EXPECT_EQ(counters()["bytes"], reported);
  EXPECT_GT(counters()["seeks"], 0);
  EXPECT_EQ(cached_bytes(data_file_), 0);
}

}  // namespace
}  // namespace forebay::test
