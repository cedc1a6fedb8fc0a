#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

using LooseFiles = FormatTest;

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
  EXPECT_THAT(notes_->all(), AllOf(Contains(HasSubstr("Thumbs.db is left out")),
                                   Contains(HasSubstr("the class '11' has no files"))));
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("notes.txt is left out")));
}

TEST_F(LooseFiles, HaveTheirSidecarsAsFields) {
  for (const std::string stem : {"cat/1", "cat/1.5", "dog/1"}) {
    put(stem + ".jpg", "image " + stem);
    put(stem + ".txt", "caption " + stem);
    put(stem + "_mask.png", "mask " + stem);
  }
  put("dog/1.json", "{}");
  EXPECT_THAT(summary_of(data_), ElementsAre("image cat/1.5:0", "image cat/1:0", "image dog/1:1"));
  EXPECT_THAT(values_of(data_, "txt"),
              ElementsAre("caption cat/1.5", "caption cat/1", "caption dog/1"));
  EXPECT_EQ(values_of(data_, "mask.png").back(), "mask dog/1");
  EXPECT_THAT(values_of(data_, "json"), ElementsAre("", "", "{}"));
  EXPECT_EQ(payloads_of(data_).back(), "image dog/1");
  options_.fields = "name,txt";
  EXPECT_THAT(values_of(data_, "name"), ElementsAre("cat/1.5.jpg", "cat/1.jpg", "dog/1.jpg"));
  EXPECT_EQ(records_of(data_).at(0).size(), 2);
  options_.fields = "caption";
  EXPECT_THAT(error_of(data_), AllOf(HasSubstr("no field 'caption'"), HasSubstr("'txt'")));
}

TEST_F(LooseFiles, InAFlatFolderNeedTheirImageAndTheirLabel) {
  for (const std::string stem : {"1", "2", "3"}) {
    put(stem + ".jpg", "image");
    put(stem + ".cls", stem + "\n");
  }
  EXPECT_THAT(labels_of(data_, "cls"), ElementsAre(1, 2, 3));
  put("4.jpg", "image");
  EXPECT_THAT(error_of(data_), AllOf(HasSubstr("4.jpg"), HasSubstr("it lacks its label")));
  fs::rename(data_ / "4.jpg", data_ / "4.cls");
  EXPECT_THAT(error_of(data_), HasSubstr("4.cls: the sample that it describes is missing"));
  options_.on_error = OnError::skip;
  EXPECT_THAT(labels_of(data_, "cls"), ElementsAre(1, 2, 3));
}

TEST_F(LooseFiles, OfImg2datasetHaveNoClasses) {
  for (const std::string shard : {"00000", "00001"}) {
    for (const char* end : {"/1.jpg", "/1.txt", "/2.jpg", "/2.txt", ".parquet", "_stats.json"})
      put(shard + end, shard + end);
  }
  EXPECT_THAT(values_of(data_, "txt"),
              ElementsAre("00000/1.txt", "00000/2.txt", "00001/1.txt", "00001/2.txt"));
  EXPECT_FALSE(records_of(data_).at(0).contains("label"));
}

TEST_F(LooseFiles, AreNeverTheMasksOfOthers) {
  for (const char* name : {"a/1_sat.jpg", "a/1_mask.png", "b/gtFine/1.png", "b/leftImg8bit/1.png",
                           "c/mask/1.jpg", "c/plain/1.jpg"})
    put(name, "image");
  for (const char* mixed : {"a", "b"})
    EXPECT_THAT(error_of(data_ / mixed), HasSubstr("named like masks"));
  EXPECT_THAT(labels_of(data_ / "c"), ElementsAre(0, 1));
  const std::string grey = "\x89PNG" + std::string(30, '\0');
  for (const char* name : {"1.jpg", "1.png", "2.jpg", "2.png", "3.png"})
    put(std::string("d/") + name, grey);
  EXPECT_THAT(error_of(data_ / "d"), HasSubstr("3.png: the sample that it describes is missing"));
}

TEST_F(LooseFiles, AreNotMixedWithTheirThumbnails) {
  for (const char* name : {"1.jpg", "2.jpg", "small/1.jpg", "small/2.jpg"}) put(name, name);
  EXPECT_THAT(error_of(data_), HasSubstr("2 images lie in it, and 2 in its folders"));
  EXPECT_THAT(payloads_of(data_ / "*.jpg"), ElementsAre("1.jpg", "2.jpg"));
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

TEST_F(LooseFiles, ComeOutTheSameEveryWay) {
  std::string list;
  for (int i = 0; i < 40; ++i) {
    const std::string name = std::to_string(i % 3) + "/" + std::to_string(i) + ".jpg";
    put(name, random_bytes(random_, 1 + random_() % 9000));
    if (i % 4 > 0) put(name + ".txt", random_bytes(random_, random_() % 5000));
    list += name + " 1\n";
  }
  expect_same_every_way(data_);
  expect_same_every_way(put("train.txt", list));
  expect_to_survive_damage(data_ / "train.txt", 40);
}

TEST_F(LooseFiles, AreNumberedAlikeWhateverWasOpenedBefore) {
  put("a/sub/1.jpg", "deep");
  put("a/z.jpg", "own");
  EXPECT_THAT(summary_of(data_), ElementsAre("own:0", "deep:0"));
  EXPECT_THAT(summary_of(data_ / "**"), ElementsAre("deep:0", "own:0"));
}

}  // namespace
}  // namespace forebay::test
