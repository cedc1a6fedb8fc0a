#include <fmt/core.h>

#include "tests/formats/csv/fixture.hpp"

namespace forebay::test {
namespace {

class CsvBadInput : public CsvTest {
 protected:
  CsvBadInput() { options_.label = "1"; }

  // `row` is refused as the third record, and is all that is lost if it is skipped.
  void expect_refused(const std::string& row, const char* words) {
    const fs::path file =
        table("y,x,name\n1,1,a\n2,2,é\n" + row + "\n3,3,c\n4,4,12\"\n5,5,\"e\nf\"\n");
    options_.on_error = OnError::fail;
    EXPECT_THAT(
        error_of(file),
        AllOf(HasSubstr(file.string() + ": record 2 at offset 22: line 4: "), HasSubstr(words)));
    options_.on_error = OnError::skip;
    EXPECT_THAT(labels(records_of(file)), ElementsAre(1, 2, 3, 4, 5)) << words;
    EXPECT_EQ(skipped_by_scan(file), 1) << words;
  }
};

TEST_F(CsvBadInput, CostsOneRow) {
  expect_refused("9,9", "it has 2 columns, but the table has 3");
  expect_refused("9,9,a,b", "it has 4 columns");
  expect_refused("9,9,a,", "it has 4 columns");
  expect_refused("9,9,\"a\"b", "column 3 ('name') goes on after its closing quote");
  expect_refused("9,9,\"stray", "a quote joins it to the next lines");
  expect_refused("9,\"9,a", "it has 2 columns");
  expect_refused("9,9,\xFF", "no text in its encoding");
  expect_refused("9,9," + std::string(5 * kMiB, 'x'), "2 MiB or more");
}

TEST_F(CsvBadInput, NamesACut) {
  EXPECT_THAT(refusal_of("1,2,3\n4,5,6\n7,8"),
              AllOf(HasSubstr("record 2 at offset 12"), HasSubstr("the file ends within it")));
  EXPECT_THAT(refusal_of("1,a\n2,b\n3,\"c\nd"),
              HasSubstr("the quote that opens column 2 is not closed"));
  EXPECT_THAT(refusal_of(std::string("\xFF\xFE"
                                     "1\0,\0a\0\n\0"
                                     "2\0,\0b",
                                     15)),
              AllOf(HasSubstr("line 2"), HasSubstr("cut")));
}

TEST_F(CsvBadInput, DoesNotPassForATitle) {
  EXPECT_THAT(refusal_of("1,2\n3,4,5\n6,7,8\n"), HasSubstr("record 0 at offset 0: line 1"));
  EXPECT_THAT(refusal_of("a,b\n3,4,5\n6,7,8\n"),
              HasSubstr("line 1 names 2 columns, but most rows have 3"));
}

TEST_F(CsvBadInput, NamesTheOptionForAValueThatContradictsItsColumn) {
  const std::string sound = "y,x\n" + times(5000, "1,2.5\n");
  EXPECT_THAT(refusal_of(sound + "1,soon\n"),
              AllOf(HasSubstr("record 5000 at offset 30004: column 2 ('x')"), HasSubstr("'soon'"),
                    HasSubstr("`categorical`")));
  EXPECT_THAT(refusal_of(sound + "1,\"2,5\"\n"), HasSubstr("`decimal`"));
  EXPECT_THAT(refusal_of(sound + "1,1e39\n"), HasSubstr("too large for a float32"));
  const std::string late = times(5000, "1,2,\n") + "1,2,x\n";
  EXPECT_THAT(refusal_of(late), HasSubstr("a value after column 2"));
  options_.categorical = "3";
  EXPECT_THAT(ids(read(late).back()), ElementsAre(id("x")));
  options_.categorical = "";
  options_.on_error = OnError::skip;
  const std::vector<Record> rows = read(sound + "1,soon\n0,7\n");
  EXPECT_EQ(rows.size(), 5001);
  EXPECT_THAT(numbers(rows.back()), ElementsAre(7));
}

TEST_F(CsvBadInput, IsRefusedPastALimit) {
  EXPECT_THAT(refusal_of(times(65'536, "1,") + "1\n"),
              HasSubstr("65537 columns, which is past the limit"));
  EXPECT_EQ(numbers(read(times(65'535, "1,") + "1\n")[0]).size(), 65'535);
  EXPECT_THAT(refusal_of(std::string(3 * kMiB, 'x')), HasSubstr("first 2 MiB"));
  std::string classes = "label,x\n";
  for (int row = 0; row <= 65'536; ++row) classes += fmt::format("z{},1\n", row);
  EXPECT_THAT(refusal_of(classes), HasSubstr("limit of 65536 classes"));
}

// Each of these lines opens a quote that the next closes and opens again, to the end of the file.
TEST_F(CsvBadInput, IsSkippedLineByLineAmongEndlessQuotes) {
  options_.on_error = OnError::skip;
  EXPECT_EQ(skipped_by_scan(table(times(9, "1,2,3\n") + times(100'000, "a\",\"b\n"))), 100'000);
}

TEST_F(CsvBadInput, MayBeNoRowsAtAll) {
  EXPECT_THAT(refusal_of("\n ,,\n"), HasSubstr("it has no rows"));
  EXPECT_THAT(refusal_of("label,x\n"), HasSubstr("a header, but no rows"));
}

TEST_F(CsvBadInput, NeverCrashes) {
  const std::string text =
      "Title\n\nclass;x;name\n" + times(30, "a;1,5;\"b;\"\"\r\nc\"\r\nb;;é\r\n");
  expect_to_survive_damage(table(text), 150);
  expect_to_survive_damage(table(times(40, "1\t\"a\t2.5\n")), 50);
  expect_to_survive_damage(table("\xFF\xFE" + times(40, std::string("1\0,\0a\0\n\0", 8))), 30);
}

}  // namespace
}  // namespace forebay::test
