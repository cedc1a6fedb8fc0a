#include "cache/directory.hpp"

#include <unistd.h>

#include "base/units.hpp"
#include "cache/work_lock.hpp"
#include "tests/support/files.hpp"

namespace forebay::test {
namespace {

constexpr std::string_view kStem = "0123456789abcdef-";

// As Forebay names its files.
std::string own(const std::string& name) {
  return std::string(kStem) + name + (name.find('.') == std::string::npos ? ".blocks" : "");
}

class CacheDirectoryTest : public ::testing::Test {
 protected:
  // A file that nobody uses, last used `age` hours ago.
  void leave(const std::string& name, std::uint64_t size_bytes, int age = 0) const {
    const fs::path path = cache_.reserve(own(name), size_bytes).path;
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(age));
  }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> result;
    for (const fs::path& file : files_under(cache_.path()))
      result.push_back(file.stem().string().substr(kStem.size()));
    return result;
  }

  TempDirectory root_;
  QuietNotes notes_;
  CacheDirectory cache_{root_.path(), 10 * kMiB, CacheDirectory::Eviction::allowed, notes_};
};

TEST_F(CacheDirectoryTest, EvictsADatasetsBlocksBeforeItsIndex) {
  leave("a.index", kMiB, 2);
  leave("a-4096", 8 * kMiB, 1);
  leave("b", 9 * kMiB);
  EXPECT_THAT(names(), ElementsAre("a", "b"));
}

TEST_F(CacheDirectoryTest, EvictsTheOldestUnusedFilesAndNoMore) {
  leave("held", 3 * kMiB, 3);
  leave("old", 3 * kMiB, 2);
  leave("recent", 3 * kMiB, 1);
  const auto held = cache_.find(own("held"));
  EXPECT_EQ(cache_.room_for(own("new")).bytes, 7 * kMiB);
  EXPECT_EQ(cache_.room_for(own("held")).bytes, 10 * kMiB);
  EXPECT_EQ(cache_.room_for(own("held")).held_bytes, 3 * kMiB);
  leave("new", 4 * kMiB);
  EXPECT_THAT(names(), ElementsAre("held", "new", "recent"));
  EXPECT_THAT(notes_.all(), ElementsAre(HasSubstr("evicted")));
}

TEST_F(CacheDirectoryTest, CutsOnlyWhatItNeedsOffAResidentSetWhichStaysAsOld) {
  leave("old", 6 * kMiB, 2);
  leave("recent", 3 * kMiB, 1);
  leave("first", 2 * kMiB);
  leave("second", 2 * kMiB);
  EXPECT_EQ(fs::file_size(cache_.path() / own("old")), 3 * kMiB);
  EXPECT_EQ(bytes_under(root_.path()), 10 * kMiB);
}

TEST_F(CacheDirectoryTest, EvictsNothingForAFileThatCannotFit) {
  leave("unused", kMiB);
  const CacheFile held = cache_.reserve(own("held"), 8 * kMiB);
  EXPECT_THAT(message_of<Error>([&] { leave("new", 3 * kMiB); }), HasSubstr("no room"));
  EXPECT_THAT(names(), ElementsAre("held", "unused"));
}

TEST_F(CacheDirectoryTest, AGuestEvictsNothing) {
  leave("unused", 9 * kMiB);
  const CacheDirectory guest(root_.path(), 10 * kMiB, CacheDirectory::Eviction::forbidden, notes_);
  EXPECT_THROW((void)guest.reserve(own("large"), 2 * kMiB), Error);
  EXPECT_EQ(guest.reserve(own("small"), kMiB).size_bytes, kMiB);
  EXPECT_THAT(names(), ElementsAre("small", "unused"));
}

TEST_F(CacheDirectoryTest, NeverShrinksAFileInUse) {
  {
    const CacheFile held = cache_.reserve(own("file"), 4 * kMiB);
    leave("file", kMiB);
    EXPECT_EQ(bytes_under(root_.path()), 4 * kMiB);
  }
  leave("file", kMiB);
  EXPECT_EQ(bytes_under(root_.path()), kMiB);
}

TEST_F(CacheDirectoryTest, CancellingGivesBackOnlyTheGrowth) {
  leave("old", kMiB);
  for (const char* name : {"old", "new"})
    CacheDirectory::cancel(cache_.reserve(own(name), 4 * kMiB));
  EXPECT_THAT(names(), ElementsAre("old"));
  EXPECT_EQ(bytes_under(root_.path()), kMiB);
}

TEST_F(CacheDirectoryTest, ALeaseCountsWhileItLasts) {
  {
    const CacheLease lease = cache_.lease(6 * kMiB);
    cache_.tidy("-", "-");
    EXPECT_EQ(cache_.room_for("").bytes, 4 * kMiB);
  }
  EXPECT_THAT(names(), IsEmpty());
}

TEST_F(CacheDirectoryTest, TidyingRemovesOnlyWhatCanServeNobody) {
  for (const char* name :
       {"a-new.index", "a-old.index", "a-old-held.index", "b-old.index", "dead.tmp"})
    leave(name, 1);
  const auto held = cache_.find(own("a-old-held.index"));
  cache_.tidy(std::string(kStem) + "a-", own("a-new."));
  EXPECT_THAT(names(), ElementsAre("a-new", "a-old-held", "b-old"));
}

TEST_F(CacheDirectoryTest, IsPrivateAndFollowsNoPlantedLink) {
  EXPECT_EQ(fs::status(cache_.path()).permissions(), fs::perms::owner_all);
  write_file(root_ / "precious", "content");
  fs::create_symlink(root_ / "precious", cache_.path() / own("file"));
  EXPECT_THROW(leave("file", 1), Error);
  EXPECT_EQ(read_file(root_ / "precious"), "content");

  fs::create_directory(root_ / "shared");
  fs::create_directory_symlink(root_.path(), root_ / "shared" / cache_.path().filename());
  EXPECT_THROW(CacheDirectory(root_ / "shared", kMiB, CacheDirectory::Eviction::allowed, notes_),
               Error);
}

TEST_F(CacheDirectoryTest, NeitherCountsNorEvictsWhatItDidNotMake) {
  write_file(cache_.path() / "my notes.index", std::string(kMiB, 'x'));
  leave("all", 10 * kMiB);
  EXPECT_EQ(files_under(cache_.path()).size(), 2);
  EXPECT_EQ(cache_.files().size(), 1);
}

TEST_F(CacheDirectoryTest, ATurnWaitsForARunningHolderAndNotForAStoppedOne) {
  struct Waiting final : Notes {
    void progress(std::string_view /*task*/, std::uint64_t seconds,
                  std::uint64_t /*total*/) override {
      ++calls;
      if (seconds > 2) holder.reset();
    }
    std::optional<WorkLock> holder;
    int calls = 0;
  } waiting;
  waiting.holder.emplace(cache_, "copy", "", notes_);
  {
    const WorkLock second(cache_, "copy", "", waiting);
    EXPECT_FALSE(waiting.holder);
    EXPECT_FALSE(cache_.try_to_own("copy").fd);
  }
  const CacheFile without_pulse = cache_.try_to_own("copy");
  waiting.calls = 0;
  const WorkLock third(cache_, "copy", "", waiting);
  EXPECT_GT(waiting.calls, 0);
}

}  // namespace
}  // namespace forebay::test
