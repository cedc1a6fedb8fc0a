#include "tests/formats/csv/fixture.hpp"

namespace forebay::test {
namespace {

using CsvColumns = CsvTest;
using ::testing::IsNan;

TEST_F(CsvColumns, GiveALabelNumbersAndIds) {
  const std::vector<Record> rows =
      read("price,city,click,age\n1.5,Paris,1,30\n,,0,-2e3\nNA,null,1,?\n");
  EXPECT_THAT(labels(rows), ElementsAre(1, 0, 1));
  EXPECT_THAT(rows[0].at("label").shape, IsEmpty());
  EXPECT_THAT(rows[0].at("categorical").shape, ElementsAre(1));
  EXPECT_THAT(numbers(rows[0]), ElementsAre(1.5, 30));
  EXPECT_THAT(numbers(rows[1]), ElementsAre(IsNan(), -2000));
  EXPECT_THAT(numbers(rows[2]), ElementsAre(IsNan(), IsNan()));
  EXPECT_THAT(ids(rows[0]), ElementsAre(id("Paris")));
  EXPECT_THAT(ids(rows[1]), ElementsAre(0));
  EXPECT_THAT(ids(rows[2]), ElementsAre(0));
  EXPECT_EQ(read("1,2\n0,3\n")[0].count("categorical"), 0);
}

// From Python's xxhash, by the line in docs/csv.md.
TEST_F(CsvColumns, HaveIdsThatNeverChange) {
  EXPECT_THAT(ids(read("y,a,b,c\n1,68fd1e64, Zürich ,\"a \"\"b\"\"\r\nc\"\n")[0]),
              ElementsAre(4577337102699341, 1213637814167374, 6226569049782608));
}

TEST_F(CsvColumns, TakeTheLabelsTypeFromEveryRow) {
  const std::string whole = times(5000, "4,1\n");
  EXPECT_THAT(labels(read("9007199254740993,1\n-3,1\n2.0,1\n1,1\n")),
              ElementsAre(9007199254740993, -3, 2, 1));
  const std::vector<Record> rows = read(whole + "3.5,1\n");
  EXPECT_EQ(rows[0].at("label").type, ElementType::float32);
  EXPECT_EQ(labels<float>(rows).back(), 3.5);
  EXPECT_THAT(refusal_of(whole + "good,1\n"),
              AllOf(HasSubstr("line 5001"), HasSubstr("'good'"), HasSubstr("`categorical`")));
  EXPECT_THAT(refusal_of(whole + ",1\n"), HasSubstr("the label in column 1 is missing"));
}

TEST_F(CsvColumns, NumberClassesBySortedName) {
  const std::string text = "x,class\n" + times(5000, "1,dog\n") + "2,cat\n";
  const std::vector<std::int64_t> classes = labels(read(text));
  EXPECT_EQ(classes.front(), 1);
  EXPECT_EQ(classes.back(), 0);
  EXPECT_EQ(guesses_for(text)["classes"], "0 'cat', 1 'dog'");
  options_.categorical = "class";
  EXPECT_THAT(labels(read("x,class\n1,2\n1,10\n")), ElementsAre(1, 0));
}

TEST_F(CsvColumns, TakeTheFirstAsTheLabelOnlyIfItCouldBeOne) {
  EXPECT_EQ(guesses_for("kind,x\na,1\nb,2\na,3\n")["label"], "kind");
  EXPECT_EQ(guesses_for(",kind,x\n0,5,1\n1,6,2\n")["label"], "kind");
  EXPECT_EQ(guesses_for("x,y,Target\n1,2,3\n")["label"], "Target");
  EXPECT_EQ(guesses_for("name,x\nann,1\nbob,2\ncy,3\n")["label"], "none");
  EXPECT_EQ(guesses_for("user_id,x\n1,1\n2,2\n")["label"], "none");
  EXPECT_THAT(notes_->all(), Contains(HasSubstr("no column is taken as the label")));
}

TEST_F(CsvColumns, TellIdsFromNumbers) {
  auto guesses = guesses_for("userId,MOVIEID,paid,rating,timestamp,account,hash,short\n" +
                             times(20, "1,2,3,4.5,964982703,123456789012,12345678,1e5\n") +
                             "1,2,3,4.5,964982703,123456789,1e500000,a3f\n");
  EXPECT_EQ(guesses["continuous"], "paid,timestamp");
  EXPECT_EQ(guesses["categorical"], "userId,MOVIEID,account,hash,short");
}

TEST_F(CsvColumns, WarnOfWhatMayBeMisread) {
  const auto expect_warning = [&](const std::string& text, const char* words) {
    read(text);
    EXPECT_THAT(notes_->warnings(), Contains(HasSubstr(words)));
  };
  const std::string large = "y,n\n" + times(5000, "1,7\n") + "1,16777217\n";
  expect_warning(large, "'16777217' are rounded");
  expect_warning("y,mass\n1,2.5 kg\n0,3 kg\n", "'2.5 kg'");
  expect_warning("y,user_id\n1,12.0\n0,\n", "12.0");
  expect_warning("shop,y\na,1\nb,2\nTotal,3\n", "line 4 looks like a row of totals");
  options_.continuous = "n";
  read(large);
  EXPECT_THAT(notes_->warnings(), IsEmpty());
}

TEST_F(CsvColumns, AreChosenByNameNumberAndRange) {
  const std::string text = "a,b-1,c,d,e,f,g\n1,2,3,4,5,6,7\n";
  options_.label = "4";
  options_.categorical = "b-1-C, 7-";
  options_.ignore = "5-6";
  const Record row = read(text)[0];
  EXPECT_THAT(labels({row}), ElementsAre(4));
  EXPECT_THAT(numbers(row), ElementsAre(1));
  EXPECT_THAT(ids(row), ElementsAre(id("2"), id("3"), id("7")));
  options_.label = "none";
  EXPECT_THAT(numbers(read(text)[0]), ElementsAre(1, 4));
}

TEST_F(CsvColumns, ShowGuessesThatCanBeGivenBack) {
  const std::string text =
      "Sales\n\n;y;a;b;c;d;e;f;g;städte\n0;1;1,5;2;3;4;5;6;7;x\n1;0;1;2;3;4;5;6;7;y\n";
  const std::vector<Record> guessed = read(text);
  const auto guesses = guesses_for(text);
  EXPECT_EQ(guesses, (std::map<std::string, std::string>{{"encoding", "utf-8"},
                                                         {"delimiter", ";"},
                                                         {"decimal", ","},
                                                         {"skip-lines", "2"},
                                                         {"header", "yes"},
                                                         {"label", "y"},
                                                         {"continuous", "a-g"},
                                                         {"categorical", "städte"},
                                                         {"ignore", "1"}}));
  for (const auto& [name, value] : guesses) options_.set(name, value);
  EXPECT_TRUE(read(text) == guessed);
}

TEST_F(CsvColumns, RefuseOptionsThatMakeNoSense) {
  const fs::path file = table("a,b,b,c\n1,2,3,4\n");
  options_.continuous = "c";
  const Options sound = options_;
  for (const auto& [name, value, words] :
       std::to_array<std::array<const char*, 3>>({{"label", "z", "named 'a', 'b'"},
                                                  {"label", "0", "numbered 1 to 4"},
                                                  {"label", "b", "several columns"},
                                                  {"ignore", "3-1", "backwards"},
                                                  {"ignore", "a,,2", "no column ''"},
                                                  {"categorical", "4", "name it once"},
                                                  {"delimiter", "::", "one ASCII"},
                                                  {"delimiter", "\"", "one ASCII"},
                                                  {"decimal", ";", "no decimal mark"},
                                                  {"encoding", "klingon", "iconv --list"},
                                                  {"encoding", "latin1//IGNORE", "suffix"}})) {
    options_ = sound;
    options_.set(name, value);
    EXPECT_THAT(message_of<OptionError>([&] { open(file); }),
                AllOf(::testing::StartsWith(name), HasSubstr(words)));
  }
}

TEST_F(CsvColumns, IsNotMisledByRowNumbersOrFileNames) {
  const auto guesses = guesses_for("Unnamed: 0,age,image\n0,31,0.jpg\n1,42,1.jpg\n2,53,2.jpg\n");
  EXPECT_EQ(guesses.at("ignore"), "Unnamed: 0");
  EXPECT_THAT(notes_->warnings(),
              ElementsAre(HasSubstr("('age') is taken as the label only because")));
  EXPECT_THAT(refusal_of("label,x\n1,2\n0,3\ninf,4\n"), HasSubstr("line 4: the label"));
}

}  // namespace
}  // namespace forebay::test
