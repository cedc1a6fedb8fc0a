#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

using Lists = FormatTest;

TEST_F(Lists, ReadsAListInItsOwnOrderHoweverItWasSaved) {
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

TEST_F(Lists, FindsAListsFilesUnderTheRoot) {
  put("images/a.jpg", "dog");
  const fs::path list = put("lists/train.txt", "a.jpg 1\n");
  EXPECT_THAT(error_of(list), HasSubstr("set `root`"));
  options_.root = data_ / "images";
  EXPECT_THAT(summary_of(list), ElementsAre("dog:1"));
}

TEST_F(Lists, NamesABadLineOfAListOrSkipsIt) {
  put("a.jpg", "dog");
  for (const std::string line : {"a.jpg one", "a.jpg", "gone.jpg 2"}) {
    const fs::path list = put("train.txt", "a.jpg 1\n" + line + "\na.jpg 3\n");
    options_.on_error = OnError::fail;
    EXPECT_THAT(error_of(list), HasSubstr("train.txt: record 1 at offset 8: line 2"));
    options_.on_error = OnError::skip;
    EXPECT_THAT(summary_of(list), ElementsAre("dog:1", "dog:3"));
  }
}

TEST_F(Lists, TakesPathsAsCaffeAndWindowsMeanThem) {
  put("images/cats/a.jpg", "cat");
  options_.root = data_ / "images";
  for (const char* line : {"/cats/a.jpg 1", "cats\\a.jpg 1"})
    EXPECT_THAT(summary_of(put("train.txt", line)), ElementsAre("cat:1"));
}

TEST_F(Lists, HaveAnyNumericLabels) {
  put("a 1.jpg", "dog");
  const auto label_in = [&](const std::string& text) {
    return records_of(put("list.txt", text)).at(0).at("label");
  };
  EXPECT_THAT(label_in("a 1.jpg 4.0\na 1.jpg 2.5\n").as<float>(), ElementsAre(4));
  EXPECT_THAT(label_in("a 1.jpg 1 0 -1\n").as<std::int64_t>(), ElementsAre(1, 0, -1));
  EXPECT_THAT(label_in("a 1.jpg 0.5 1e2\n").as<float>(), ElementsAre(0.5, 100));
  EXPECT_FALSE(records_of(put("list.txt", "a 1.jpg\n")).at(0).contains("label"));
  EXPECT_THAT(
      error_of(put("list.txt", "a 1.jpg 1\na 1.jpg 2\na 1.jpg 3\na 1.jpg 2.5\na 1.jpg 1\n")),
      HasSubstr("line 4: its label is a fraction"));
}

TEST_F(Lists, MayBeTables) {
  put("images/a.jpg", "dog");
  put("images/b,c.jpg", "cat");
  for (const auto& [name, text] : std::map<std::string, std::string>{
           {"a.csv", "a.jpg,1\n\"b,c.jpg\",0\n,\n"},
           {"b.csv", ",label,width,file\n0,1,5,a.jpg\n1,0,6,\"b,c.jpg\"\n"},
           {"c.csv", "image;kind\r\nimages/a.jpg;dog\r\nimages/b,c.jpg;cat\r\n"},
           {"d.lst", "7\t1.000000\ta.jpg\n8\t0.000000\tb,c.jpg\n"}})
    EXPECT_THAT(summary_of(put(name, text)), ElementsAre("dog:1", "cat:0")) << name;
}

TEST_F(Lists, AskWhichColumnIsTheLabel) {
  put("a.jpg", "dog");
  const fs::path table = put("list.csv", "file,age,height\na.jpg,3,50\n");
  EXPECT_THAT(error_of(table), HasSubstr("set `label`"));
  EXPECT_THAT(error_of(put("folds.csv", "path,fold\na.jpg,3\n")), HasSubstr("set `label`"));
  options_.label = "height,age";
  EXPECT_THAT(records_of(table).at(0).at("label").as<std::int64_t>(), ElementsAre(50, 3));
}

TEST_F(Lists, AreInUtf8UnlessAnotherEncodingIsStated) {
  put("é.jpg", "dog");
  const fs::path list = put("list.txt", "\xE9.jpg 1\n");
  EXPECT_THAT(error_of(list), AllOf(HasSubstr("line 1"), HasSubstr("`encoding`")));
  options_.encoding = "windows-1252";
  EXPECT_THAT(summary_of(list), ElementsAre("dog:1"));
}

}  // namespace
}  // namespace forebay::test
