#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

class LooseFiles : public FormatTest {
 protected:
  // "content:label" for each.
  std::vector<std::string> summary_of(const fs::path& dataset) {
    std::vector<std::string> lines;
    for (const Record& record : records_of(dataset)) {
      lines.push_back(record.at("data").bytes + ":" +
                      std::to_string(record.at("label").as<std::int64_t>().at(0)));
    }
    return lines;
  }
};

TEST_F(LooseFiles, NumbersClassesByNameAndLeavesOutStrays) {
  put("2/b.JPEG", "two");
  put("10/z.png", "ten");
  put("10/sub/a.png", "deep");
  put("2/Thumbs.db", "litter");
  put("2/.hidden.jpg", "hidden");
  put("notes.txt", "stray");
  fs::create_directory(data_ / "11");
  fs::create_symlink(data_ / "10/z.png", data_ / "2/link.png");
  EXPECT_THAT(summary_of(data_), ElementsAre("ten:0", "deep:0", "two:2", "ten:2"));
  EXPECT_THAT(notes_->all(), AllOf(Contains(HasSubstr("2 files that are unlike the rest")),
                                   Contains(HasSubstr("the class '11' has no files"))));
}

TEST_F(LooseFiles, NoticesANewFileAndANewClass) {
  put("b/1.jpg", "one");
  EXPECT_THAT(summary_of(data_), ElementsAre("one:0"));
  put("a/2.jpg", "two");
  EXPECT_THAT(summary_of(data_), ElementsAre("two:0", "one:1"));
}

TEST_F(LooseFiles, NamesAnEmptyFileOrSkipsIt) {
  put("a/1.jpg", "one");
  put("a/2.jpg", "");
  put("b/3.jpg", "three");
  EXPECT_THAT(error_of(data_), HasSubstr("a/2.jpg: record 1 at offset 0: the file is empty"));
  options_.on_error = OnError::skip;
  EXPECT_THAT(summary_of(data_), ElementsAre("one:0", "three:1"));
  EXPECT_EQ(stats_.skipped, 1);
}

TEST_F(LooseFiles, ReadsAListInItsOwnOrderHoweverItWasSaved) {
  put("z/my cat.jpg", "cat");
  put("a.jpg", "dog");
  std::string wide = "\xFF\xFE";
  for (const char letter : std::string("z/my cat.jpg 3\r\na.jpg -1\r\nz/my cat.jpg 4"))
    wide += {letter, '\0'};
  for (const std::string& text : std::vector<std::string>{
           "z/my cat.jpg 3\na.jpg -1\nz/my cat.jpg 4\n",
           "\xEF\xBB\xBFz/my cat.jpg\t3 \r\n\r\n a.jpg  -1\rz/my cat.jpg 4", wide}) {
    EXPECT_THAT(summary_of(put("train.txt", text)), ElementsAre("cat:3", "dog:-1", "cat:4"));
  }
}

TEST_F(LooseFiles, FindsAListsFilesUnderTheRoot) {
  put("images/a.jpg", "dog");
  const fs::path list = put("lists/train.txt", "a.jpg 1\n");
  EXPECT_THAT(error_of(list), HasSubstr("set `root`"));
  options_.root = data_ / "images";
  EXPECT_THAT(summary_of(list), ElementsAre("dog:1"));
}

TEST_F(LooseFiles, NamesABadLineOfAListOrSkipsIt) {
  put("a.jpg", "dog");
  for (const std::string line : {"a.jpg one", "a.jpg", "gone.jpg 2"}) {
    const fs::path list = put("train.txt", "a.jpg 1\n" + line + "\na.jpg 3\n");
    options_.on_error = OnError::fail;
    EXPECT_THAT(error_of(list), HasSubstr("train.txt: record 1 at offset 8: line 2"));
    options_.on_error = OnError::skip;
    EXPECT_THAT(summary_of(list), ElementsAre("dog:1", "dog:3"));
  }
}

TEST_F(LooseFiles, ComeOutTheSameEveryWay) {
  std::string list;
  for (int i = 0; i < 40; ++i) {
    const std::string name = std::to_string(i % 3) + "/" + std::to_string(i) + ".jpg";
    put(name, random_bytes(random_, 1 + random_() % 9000));
    list += name + " 1\n";
  }
  expect_same_every_way(data_);
  expect_same_every_way(put("train.txt", list));
  expect_to_survive_damage(data_ / "train.txt", 40);
}

TEST_F(LooseFiles, TakesPathsAsCaffeAndWindowsMeanThem) {
  put("images/cats/a.jpg", "cat");
  options_.root = data_ / "images";
  for (const char* line : {"/cats/a.jpg 1", "cats\\a.jpg 1"})
    EXPECT_THAT(summary_of(put("train.txt", line)), ElementsAre("cat:1"));
}

TEST_F(LooseFiles, AreNumberedAlikeWhateverWasOpenedBefore) {
  put("a/sub/1.jpg", "deep");
  put("a/z.jpg", "own");
  EXPECT_THAT(summary_of(data_), ElementsAre("own:0", "deep:0"));
  EXPECT_THAT(summary_of(data_ / "**"), ElementsAre("deep:0", "own:0"));
}

}  // namespace
}  // namespace forebay::test
