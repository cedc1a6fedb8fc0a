#include "formats/tree/file_tree.hpp"

#include <sys/stat.h>

#include "base/checksum.hpp"
#include "io/extent_reader.hpp"
#include "tests/support/files.hpp"

namespace forebay::test {
namespace {

class FileTreeTest : public ::testing::Test {
 protected:
  void add(const std::string& name, std::size_t size) {
    fs::create_directories((root_ / name).parent_path());
    write_file(root_ / name, random_bytes(random_, size));
  }

  std::shared_ptr<const Listing> walk() {
    const auto is_excluded = [](const fs::path& path) { return path.filename() == "excluded"; };
    return std::make_shared<Listing>(list_file_tree(root_.path(), is_excluded, notes_));
  }

  std::string read_all(const std::shared_ptr<const Listing>& listing) {
    const auto tree =
        open_file_tree(root_.path(), listing, choose_io(Io::automatic, notes_), notes_);
    return as_string(
        ExtentReader(tree->source(), listing->size_bytes()).copy({0, listing->size_bytes()}));
  }

  static std::optional<Listing> reopen(const std::string& image) {
    Mapping memory = Mapping::anonymous(image.size());
    std::ranges::copy(std::as_bytes(std::span(image)), memory.data());
    return Listing::open(std::move(memory));
  }

  TempDirectory root_;
  std::mt19937_64 random_{0};
  QuietNotes notes_;
};

TEST_F(FileTreeTest, ListsFilesWithBytesInPathOrderAndFindsEach) {
  for (const char* name : {"a.b", "a/z", "a/é", "a b", "b", "excluded/c"}) add(name, 10);
  add("empty", 0);
  ::mkfifo((root_ / "pipe").c_str(), 0600);
  fs::create_symlink("b", root_ / "link");
  fs::create_symlink("absent", root_ / "broken");
  fs::create_symlink("..", root_ / "a/loop");

  const auto listing = walk();
  std::vector<std::string_view> names;
  for (const Listing::File& file : listing->files()) {
    names.push_back(listing->name(file));
    EXPECT_EQ(listing->find(names.back()), &file);
    EXPECT_EQ(&listing->file_at(file.start + kPageBytes - 1), &file);
  }
  EXPECT_THAT(names, ElementsAre("a/z", "a/é", "a b", "a.b", "b", "link"));
  for (const char* name : {"", "a", "a/", "zz"}) EXPECT_EQ(listing->find(name), nullptr);
}

TEST_F(FileTreeTest, ReadsTheFilesEndToEndWithZerosBetween) {
  std::string expected;
  for (int number = 100; number < 200; ++number) {
    add(std::to_string(number), 1 + random_() % (number % 30 == 0 ? 3 * kMiB : 3 * kPageBytes));
    expected += read_file(root_ / std::to_string(number));
    expected.resize(round_up(expected.size()));
  }
  EXPECT_TRUE(read_all(walk()) == expected);
}

TEST_F(FileTreeTest, AFileThatIsNoLongerAsListedIsAnError) {
  for (const char* name : {"a", "b", "c"}) add(name, 5000);
  const auto listing = walk();
  add("b", 5001);
  EXPECT_THAT(message_of<DataError>([&] { read_all(listing); }),
              HasSubstr("/b: the file has changed"));
  EXPECT_NE(walk()->digest(), listing->digest());
  fs::remove(root_ / "b");
  EXPECT_THAT(message_of<DataError>([&] { read_all(listing); }), HasSubstr("/b: cannot open it"));
}

TEST_F(FileTreeTest, ADamagedListingDoesNotOpen) {
  add("a/b", 1);
  const std::string image = as_string(walk()->image());
  EXPECT_TRUE(reopen(image));
  for (std::size_t place = 0; place < image.size(); ++place) {
    std::string flipped = image;
    flipped[place] ^= 1;
    EXPECT_FALSE(reopen(flipped) || reopen(image.substr(0, place))) << place;
  }
}

TEST_F(FileTreeTest, VersionTwoOfTheListingOpens) {
  const std::array<std::uint64_t, 11> words{2, 77, 88, 4096, 1, /* its file: */ 0, 5, 100, 6, 7, 3};
  std::string image = "FBYFILES" + as_string(std::as_bytes(std::span(words))) + "a/b";
  const std::uint64_t sum = checksum(image);
  const Listing listing = reopen(image + as_string(std::as_bytes(std::span(&sum, 1)))).value();
  EXPECT_EQ(std::tuple(listing.made_ns(), listing.digest(), listing.size_bytes()),
            std::tuple(77, 88, 4096));
  EXPECT_EQ(listing.find("a/b")->stamp, (FileStamp{5, 100, 6, 7}));
}

}  // namespace
}  // namespace forebay::test
