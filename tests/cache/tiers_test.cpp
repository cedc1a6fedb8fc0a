// The real media, as far as a machine without NVRAM allows. test_guest.py has the rest.

#include <linux/mempolicy.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "base/text.hpp"
#include "cache/numa_medium.hpp"
#include "tests/support/files.hpp"

namespace forebay::test {
namespace {

class MediumTest : public ::testing::Test {
 protected:
  TempDirectory on_disk_;
  TempDirectory in_memory_{"/dev/shm"};
  QuietNotes notes_;
  CacheDirectory disk_cache_{on_disk_.path(), kGiB, CacheDirectory::Eviction::allowed, notes_};
  CacheDirectory tmpfs_cache_{in_memory_.path(), kGiB, CacheDirectory::Eviction::allowed, notes_};
};

TEST_F(MediumTest, AFileOnADiskIsReadAheadInFullWithoutATouch) {
  EXPECT_FALSE(file_medium(&tmpfs_cache_)->traits().is_paged);
  const std::unique_ptr<Medium> medium = file_medium(&disk_cache_);
  const CacheFile file = disk_cache_.reserve("tier", 24 * kMiB);
  write_file(file.path, std::string(file.size_bytes, 'x'));
  const std::unique_ptr<Region> tier = medium->map(file);
  EXPECT_TRUE(holds_on_some_try([&] {
    drop_cached_pages(file.path);
    medium->will_read(tier->bytes().subspan(100, 16 * kMiB - 100));
    for (int waits = 0; waits < 100 && cached_bytes(file.path) < 16 * kMiB; ++waits)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return cached_bytes(file.path) == 16 * kMiB;
  }));
}

TEST_F(MediumTest, HugePagesOnTmpfsKeepWhatWasThereAndTakeNoMoreSpace) {
  const CacheFile file = tmpfs_cache_.reserve("tier", 17 * kMiB);
  const std::unique_ptr<Medium> medium = file_medium(&tmpfs_cache_);
  const std::unique_ptr<Region> tier = medium->map(file);
  EXPECT_TRUE(holds_on_some_try([&] {
    return reinterpret_cast<std::uintptr_t>(medium->map(file)->bytes().data()) % kHugePageBytes ==
           0;
  }));
  ASSERT_EQ(write_at(file.fd.get(), 2 * kMiB, as_bytes("earlier")), 0);

  tier->back(tier->bytes().subspan(kMiB, 6 * kMiB));
  tier->back(tier->bytes().last(kMiB));
  EXPECT_STREQ(reinterpret_cast<const char*>(&tier->bytes()[2 * kMiB]), "earlier");
  struct stat status {};
  ASSERT_EQ(::fstat(file.fd.get(), &status), 0);
  EXPECT_EQ(status.st_size, 17 * kMiB);
  EXPECT_GE(status.st_blocks * 512, 7 * kMiB);
  EXPECT_LT(status.st_blocks * 512, 8 * kMiB);
}

TEST(NumaNodes, TheNearestExpansionNodeIsChosenUnlessOneIsNamed) {
  const std::vector<NumaNode> nodes{{0, "DRAM", 64 * kGiB, false, true},
                                    {1, "NVM", 512 * kGiB, true, false},
                                    {2, "CXL-DRAM", 128 * kGiB, true, true},
                                    {3, "NVM", 0, true, true}};
  EXPECT_EQ(choose_numa_node(nodes, std::nullopt).number, 2);
  EXPECT_EQ(choose_numa_node(nodes, 0).number, 0);
  EXPECT_THAT(message_of<Error>([&] { choose_numa_node(nodes, 3); }),
              HasSubstr("no NUMA node 3 to allocate from; the nodes with memory are 0, 1, 2"));
  EXPECT_THAT(message_of<Error>([&] { choose_numa_node({nodes[0]}, std::nullopt); }),
              HasSubstr("name one, as in numa:0"));
}

TEST_F(MediumTest, ANumaTierIsBoundToItsNodeAndStopsWhenThatIsFull) {
  if (!can_use_node_0()) GTEST_SKIP();
  NumaNode node = choose_numa_node(list_numa_nodes(), 0);
  EXPECT_FALSE(numa_medium(node, &disk_cache_)->traits().is_shared);
  const std::unique_ptr<Medium> medium = numa_medium(node, &tmpfs_cache_);
  EXPECT_TRUE(medium->traits().is_shared);
  EXPECT_TRUE(medium->free_bytes() > 0 && medium->free_bytes() < node.size_bytes);

  const CacheFile file = tmpfs_cache_.reserve("tier", 2 * kMiB);
  const std::unique_ptr<Region> tier = medium->map(file);
  tier->back(tier->bytes().first(kMiB));
  std::ranges::fill(tier->bytes().first(kMiB), std::byte{1});
  int policy = -1;
  ::syscall(SYS_get_mempolicy, &policy, nullptr, 0, tier->bytes().data(), MPOL_F_ADDR);
  EXPECT_EQ(policy, MPOL_BIND);

  node.size_bytes = ~std::uint64_t{0};  // Its reserve is then more than it has free.
  const std::unique_ptr<Medium> full = numa_medium(node, &tmpfs_cache_);
  const std::unique_ptr<Region> again = full->map(file);
  again->back(again->bytes().first(kMiB));
  EXPECT_THAT(message_of<Error>([&] { again->back(again->bytes()); }), HasSubstr("is full"));
}

}  // namespace
}  // namespace forebay::test
