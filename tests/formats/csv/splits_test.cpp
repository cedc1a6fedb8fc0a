#include "tests/formats/csv/fixture.hpp"

namespace forebay::test {
namespace {

class CsvSplits : public CsvTest {
 protected:
  Record first_of_val(const std::string& train, const std::string& val) {
    put("train.csv", train);
    return records_of(put("val.csv", val)).at(0);
  }
};

TEST_F(CsvSplits, ShareTheirColumnsOrder) {
  EXPECT_THAT(numbers(first_of_val("label,age,cm\n0,30,180\n", "CM,label,age\n170,1,40\n")),
              ElementsAre(40, 170));
}

TEST_F(CsvSplits, ShareTheirColumnsRoles) {
  const Record row = first_of_val("label,shoe,coupon,price\n0,S,MAY,1.5\n1,38,,2.5\n0,M,JUNE,3\n",
                                  "label,shoe,coupon,price\n0,38,,1.5\n1,40,,2.5\n");
  EXPECT_THAT(numbers(row), ElementsAre(1.5));
  EXPECT_THAT(ids(row), ElementsAre(id("38"), 0));
}

TEST_F(CsvSplits, ShareTheirLabelsTypeAndDecimalMark) {
  const Record row = first_of_val("label;x\n0,5;1,25\n1,5;2,5\n", "label;x\n2;1,234\n");
  EXPECT_THAT(labels<float>({row}), ElementsAre(2));
  EXPECT_THAT(numbers(row), ElementsAre(1.234F));
}

TEST_F(CsvSplits, MayLackTheLabel) {
  const Record row = first_of_val("1,7,a\n0,0,b\n1,1,c\n", "0,a\n1,b\n0,c\n");
  EXPECT_FALSE(row.contains("label"));
  EXPECT_THAT(numbers(row), ElementsAre(0));
}

TEST_F(CsvSplits, NeverDifferInTheirColumnsWithoutAWord) {
  first_of_val("label,a,b\n0,1,2\n", "label,a\n0,1\n");
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("lacks column 3 ('b')")));
  EXPECT_THAT(error_of(put("val.csv", "label,a,b,c\n0,1,2,3\n")),
              HasSubstr("('c') is not in the training split"));
}

TEST_F(CsvSplits, AreNotMixedInOneTable) {
  EXPECT_THAT(refusal_of("label,x,usage\n0,1,Training\n1,2,test\n"),
              HasSubstr("tells splits apart"));
}

}  // namespace
}  // namespace forebay::test
