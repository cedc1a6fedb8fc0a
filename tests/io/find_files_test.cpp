#include "io/find_files.hpp"

#include "io/local/local_store.hpp"
#include "tests/support/files.hpp"

namespace forebay::test {
namespace {

TEST(Braces, StandForRangesAndLists) {
  EXPECT_THAT(expand_braces("a-{08..10}.tar"), ElementsAre("a-08.tar", "a-09.tar", "a-10.tar"));
  EXPECT_THAT(expand_braces("{10..9}{x,}"), ElementsAre("10x", "10", "9x", "9"));
  EXPECT_THAT(expand_braces("{a}{..}{"), ElementsAre("{a}{..}{"));
  EXPECT_THAT(message_of<DataError>([] { expand_braces("{0..9999}{0..99999999999999}"); }),
              HasSubstr("over 1000000 names"));
}

class FindFiles : public ::testing::Test {
 protected:
  FindFiles() {
    for (const char* name : {"b/2.tar", "b/10.tar", "b/c/3.tar", "b/.4.tar", "a.tar", "[x].tar"})
      write_file(data_ / name, "x");
  }

  std::vector<std::string> names_for(const std::string& pattern) {
    QuietNotes notes;
    const auto store = std::make_shared<LocalStore>(choose_io(Io::automatic, notes), notes);
    const FileSet files = find_files(data_ / pattern, store, notes).files;
    std::vector<std::string> names;
    names.reserve(files.size());
    for (std::size_t file = 0; file < files.size(); ++file)
      names.push_back(fs::path(files.path(file)).lexically_relative(data_.path()));
    return names;
  }

  TempDirectory data_;
};

TEST_F(FindFiles, MatchesFoldersWildcardsAndBraces) {
  EXPECT_THAT(names_for("b"), ElementsAre("b/10.tar", "b/2.tar", "b/c/3.tar"));
  EXPECT_THAT(names_for("*/?.tar"), ElementsAre("b/2.tar"));
  EXPECT_THAT(names_for("**/[a3].tar"), ElementsAre("a.tar", "b/c/3.tar"));
  EXPECT_THAT(names_for("b/{2,10}.tar"), ElementsAre("b/2.tar", "b/10.tar"));
  EXPECT_THAT(names_for("[x].tar"), ElementsAre("[x].tar"));
}

TEST_F(FindFiles, NamesWhatIsMissing) {
  EXPECT_THAT(message_of<DataError>([&] { names_for("b/{2..3}.tar"); }),
              HasSubstr("b/3.tar: cannot open it"));
  EXPECT_THAT(message_of<DataError>([&] { names_for("*.rec"); }), HasSubstr("no file matches"));
}

TEST_F(FindFiles, DoesNotFollowALinkInCircles) {
  fs::create_directory_symlink(data_ / "b", data_ / "b/c/up");
  EXPECT_THAT(names_for("b/c"), ::testing::SizeIs(::testing::Lt(5)));
}

}  // namespace
}  // namespace forebay::test
