#include <fmt/core.h>

#include <numeric>

#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

class Npy : public FormatTest {
 protected:
  // Counts up from `first`.
  static std::string counting(std::size_t rows, std::size_t columns, std::int32_t first = 0) {
    std::vector<std::int32_t> numbers(rows * columns);
    std::iota(numbers.begin(), numbers.end(), first);
    return npy("'<i4'", fmt::format("({}, {})", rows, columns), stored(numbers));
  }
};

TEST_F(Npy, TakesShardsSideBySide) {
  put("features_0.npy", counting(700, 11));
  put("features_1.npy", counting(0, 11));
  put("features_2.npy", counting(1300, 11, 7700));
  put("labels.npy", counting(2000, 1));
  const auto records = records_of(data_);
  ASSERT_EQ(records.size(), 2000);
  for (std::int32_t row = 0; row < 2000; ++row) {
    ASSERT_EQ(records[row].at("features").as<std::int32_t>().back(), 11 * row + 10);
    ASSERT_THAT(records[row].at("labels").as<std::int32_t>(), ElementsAre(row));
  }
  EXPECT_EQ(open(data_)->job().dataset.survey().label, "labels");
  expect_same_every_way(data_);
}

TEST_F(Npy, JoinsRowsLargerThanItsBuffer) {
  options_.dram = 32 * kMiB;
  options_.batch_size = 1;
  const std::string wide = random_bytes(random_, 3 * 700'001);
  put("x.npy", npy("'|u1'", "(3, 700001)", wide));
  put("y.npy", counting(3, 1));
  const auto records = records_of(data_);
  for (std::int32_t row = 0; row < 3; ++row) {
    EXPECT_TRUE(records.at(row).at("x").bytes == wide.substr(row * 700'001, 700'001));
    EXPECT_THAT(records.at(row).at("y").as<std::int32_t>(), ElementsAre(row));
  }
}

TEST_F(Npy, RefusesArraysThatDoNotBelongTogether) {
  put("x.npy", counting(5, 2));
  put("y.npy", counting(4, 1));
  EXPECT_THAT(error_of(data_), HasSubstr("'x' has 5 rows and 'y' has 4"));
}

TEST_F(Npy, RefusesASecondArrayInOneFile) {
  const std::string array = npy("'|u1'", "(4,)", "text");
  EXPECT_THAT(error_of(put("a.npy", array + array)), HasSubstr("another array starts at offset"));
}

TEST_F(Npy, DoesNotSliceImagesIntoRows) {
  for (const char* name : {"img_0.npy", "img_1.npy"})
    put(name, npy("'|u1'", "(2, 2, 3)", std::string(12, 1)));
  EXPECT_THAT(error_of(data_), HasSubstr("each file looks like one image"));
}

TEST_F(Npy, NeedsNoIndexEntryForARow) {
  const auto index_bytes = [&](std::size_t rows) {
    return open(put("a.npy", counting(rows, 2)))->job().dataset.index().image_bytes();
  };
  EXPECT_LT(index_bytes(100'000), index_bytes(100) + 64);
}

TEST_F(Npy, NamesTheFirstRowThatIsCutOrSkipsFromIt) {
  fs::resize_file(put("x.npy", counting(10, 2)), 128 + 8 * 6 + 3);
  put("y.npy", counting(10, 1));
  EXPECT_THAT(error_of(data_), HasSubstr("x.npy: record 6 at offset 176: the file is cut short"));
  options_.on_error = OnError::skip;
  EXPECT_EQ(records_of(data_).size(), 6);
  EXPECT_EQ(stats_.skipped, 4);
}

TEST_F(Npy, RefusesHeadersPastItsLimits) {
  const auto refusal = [&](const std::string& descr, const std::string& shape) {
    return error_of(put("a.npy", npy(descr, shape, "some data")));
  };
  EXPECT_THAT(refusal("'|O'", "(1,)"),
              HasSubstr("a.npy: record 0 at offset 0: it is an array of objects"));
  EXPECT_THAT(refusal("[('a', '|O')]", "(1,)"), HasSubstr("pickle"));
  EXPECT_THAT(refusal("'<f8'", "(4294967296, 4294967296, 4294967296)"), HasSubstr("too large"));
  EXPECT_THAT(refusal("'<f8'", "(1, 600000000)"), HasSubstr("4 GiB"));
  EXPECT_THAT(refusal(std::string(100'000, '['), "(1,)"), HasSubstr("limit of 32"));
  EXPECT_THAT(refusal("'<f8'" + std::string(2 * kMiB, ' '), "(1,)"), HasSubstr("1 MiB"));
}

TEST_F(Npy, TakesAHeaderFromPython2) {
  EXPECT_THAT(payloads_of(put("a", npy("[(u'a', '|S2')]", "(2L,)", "abcd"))),
              ElementsAre("ab", "cd"));
}

TEST_F(Npy, SurvivesAnyDamage) {
  const std::string descr = "[('a', '>i2', (2,)), ('', '|V2'), ('b', [('c', '<U1')], (2,))]";
  expect_to_survive_damage(put("a", npy(descr, "(3, 2)", random_bytes(random_, 84), true)), 200);
}

TEST_F(Npy, PairsShardsByTheirNumbers) {
  for (std::int32_t shard = 0; shard < 12; ++shard) {
    put(fmt::format("x224_{}.npy", shard), counting(5, 1, 5 * shard));
    put(fmt::format("y_{:02}.npy", shard), counting(5, 1, 5 * shard));
  }
  put("z.npy", counting(60, 1));
  for (const Record& record : records_of(data_)) {
    EXPECT_EQ(record.at("x"), record.at("z"));
    EXPECT_EQ(record.at("y"), record.at("z"));
  }
  fs::rename(data_ / "y_03.npy", data_ / "y_12.npy");
  EXPECT_THAT(error_of(data_), HasSubstr("they differ in their numbers"));
}

}  // namespace
}  // namespace forebay::test
