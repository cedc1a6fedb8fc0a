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
  EXPECT_THAT(ids(read("label,a,b,c\n1,68fd1e64, Zürich ,\"a \"\"b\"\"\r\nc\"\n")[0]),
              ElementsAre(4577337102699341, 1213637814167374, 6226569049782608));
}

TEST_F(CsvColumns, TakeTheLabelsTypeFromMostRows) {
  options_.label = "1";
  const std::string whole = times(5000, "4,1\n");
  EXPECT_THAT(labels(read("9007199254740993,1\n-3,1\n2.0,1\n1,1\n")),
              ElementsAre(9007199254740993, -3, 2, 1));
  const std::vector<Record> rows = read(whole + times(6, "3.5,1\n"));
  EXPECT_EQ(rows[0].at("label").type, ElementType::float32);
  EXPECT_EQ(labels<float>(rows).back(), 3.5);
  EXPECT_THAT(refusal_of(whole + "3.5,1\n"), AllOf(HasSubstr("record 5000"), HasSubstr("'3.5'")));
  EXPECT_THAT(refusal_of(whole + "good,1\n"),
              AllOf(HasSubstr("line 5001"), HasSubstr("'good'"), HasSubstr("`categorical`")));
  EXPECT_THAT(refusal_of(whole + ",1\n"), HasSubstr("the label in column 1 is missing"));
}

TEST_F(CsvColumns, NumberClassesBySortedName) {
  const std::string text = "x,class\n" + times(5000, "1,dog\n") + "2,cat\n";
  const std::vector<std::int64_t> classes = labels(read(text));
  EXPECT_EQ(classes.front(), 1);
  EXPECT_EQ(classes.back(), 0);
  EXPECT_THAT(open(table(text))->job().dataset.class_names(), ElementsAre("cat", "dog"));
  options_.categorical = "class";
  EXPECT_THAT(labels(read("x,class\n1,2\n1,10\n")), ElementsAre(1, 0));
}

TEST_F(CsvColumns, HaveALabelOnlyWhereItCannotBeAnother) {
  for (const auto& [text, label] : std::map<std::string, std::string>{
           {"x,a,Target\n1,2,3\n", "Target"},
           {"x1,x2,y\n1,2,3.5\n", "y"},
           {"x,y\n1.5,0\n2.5,1\n3.5,0\n", "y"},
           {"0\t5\t68fd1e64\n1\t\t80e26c9b\n0\t7\t68fd1e64\n", "1"},  // Criteo's.
           {"2,0.5,1.5\n0,2.5,3.5\n1,4.5,5.5\n2,6.5,7.5\n", "1"},     // SageMaker's.
           {"name,x\nann,1\nbob,2\ncy,3\n", "none"},
           {"user_id,x\n1,1\n2,2\n", "none"}})
    EXPECT_EQ(guesses_for(text)["label"], label) << text;
  for (const std::string& text : std::vector<std::string>{
           "x,y,z\n1,2,3\n", "x,y\n1.5,2.5\n3.5,4.5\n", "source,target\n1,2\n",
           "class,rating,x\n1,2,3\n", "alive,class,age\n1,First,3\n", "0,5,2\n0,3,0\n0,1,1\n",
           times(3, "1,50,2.5\n2,70,4.5\n"), "age,cm\n30,180\n40,170\n",
           times(3, "5.1,3.5,setosa\n7.0,3.2,versicolor\n"), times(3, "1,3.5,a\n0,3.2,b\n")})
    EXPECT_THAT(refusal_of(text), HasSubstr("set `label`")) << text;
}

TEST_F(CsvColumns, TellIdsFromNumbers) {
  auto guesses = guesses_for("userId,MOVIEID,paid,rating,timestamp,account,hash,short\n" +
                             times(20, "1,2,3,4.5,964982703,123456789012,12345678,1e5\n") +
                             "1,2,3,4.5,964982703,123456789,1e500000,a3f\n" +
                             "1,2,3,4.5,964982703,123456789,12345678,b2c\n");
  EXPECT_EQ(guesses["continuous"], "paid,timestamp");
  EXPECT_EQ(guesses["categorical"], "userId,MOVIEID,account,hash,short");
}

TEST_F(CsvColumns, WarnOfWholeNumbersThatAreRounded) {
  const std::string large = "y,n\n" + times(5000, "1,7\n") + "1,16777217\n";
  read(large);
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("'16777217' are rounded")));
  options_.continuous = "n";
  read(large);
  EXPECT_THAT(notes_->warnings(), IsEmpty());
}

TEST_F(CsvColumns, AreNotMisreadAsSpreadsheetsAndPandasSaveThem) {
  EXPECT_THAT(refusal_of("y,mass\n1,2.5 kg\n0,3 kg\n"), HasSubstr("'2.5 kg'"));
  EXPECT_THAT(refusal_of("shop,y\na,1\nb,2\nTotal,3\n"),
              HasSubstr("line 4: it is a row of totals"));
  EXPECT_THAT(refusal_of("y,x\ncat,1\n?,2\n"),
              HasSubstr("line 3: the label in column 1 ('y') is missing"));
  EXPECT_THAT(refusal_of(" 0.5   18.0  2\n 0.2    0.0  7\n"), HasSubstr("one delimiter"));
  EXPECT_EQ(guesses_for("y,ticket\n" + times(5, "0,A/5 21\n1,7\n0,8\n1,9\n"))["categorical"],
            "ticket");
  EXPECT_THAT(ids(read("y,user_id\n1,12.0\n0,\n")[0]), ElementsAre(id("12")));
  EXPECT_THAT(numbers(read("y,kg,tags\n0,1.100,a\n1,2.250,\"1,2\"\n0,3.125,b\n")[0]),
              ElementsAre(1.1F));
  const std::vector<Record> accents = read("label,city\n\u00E9,Zu\u0308rich\ne\u0301,x\n");
  EXPECT_THAT(labels(accents), ElementsAre(0, 0));
  EXPECT_THAT(ids(accents[0]), ElementsAre(id("Z\u00FCrich")));
  options_.label = "none";
  EXPECT_EQ(read("0,1,2\n0.5,1.5,2.5\n3.5,4.5,5.5\n").size(), 2);
  EXPECT_THAT(numbers(read("a,b\n1,2\n,\n3,4\n").at(1)), ElementsAre(IsNan(), IsNan()));
}

TEST_F(CsvColumns, ComeInTheStatedOrder) {
  options_.continuous = "c,a";
  options_.categorical = "e,d";
  const Record row = read("label,a,b,c,d,e\n0,1,2,3,x,y\n")[0];
  EXPECT_THAT(numbers(row), ElementsAre(3, 1, 2));
  EXPECT_THAT(ids(row), ElementsAre(id("y"), id("x")));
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

TEST_F(CsvColumns, AreNotMisledByRowNumbersOrFileNames) {
  options_.format = "csv";
  const auto guesses = guesses_for("Unnamed: 0,y,image\n0,31,0.jpg\n1,42,1.jpg\n2,53,2.jpg\n");
  EXPECT_EQ(guesses.at("ignore"), "Unnamed: 0");
  EXPECT_EQ(guesses.at("categorical"), "image");
  EXPECT_THAT(refusal_of("label,x\n1,2\n0,3\ninf,4\n"), HasSubstr("line 4: the label"));
}

}  // namespace
}  // namespace forebay::test
