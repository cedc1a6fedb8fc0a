#include <fmt/core.h>

#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

class RecordIo : public FormatTest {
 protected:
  static std::string image_record(std::uint64_t id, const std::vector<float>& labels,
                                  const std::string& image) {
    const bool is_one = labels.size() == 1;
    return stored<std::uint32_t>({is_one ? 0 : static_cast<std::uint32_t>(labels.size())}) +
           stored<float>({labels[0]}) + stored<std::uint64_t>({id, 0}) +
           (is_one ? "" : stored(labels)) + image;
  }

  fs::path rec(const std::vector<std::string>& payloads) {
    return put("a.rec", framed(payloads, recordio_record));
  }

  const std::vector<std::string> words_{"one", "two 2", "three"};
};

TEST_F(RecordIo, GivesImagesWithOneLabelOrSeveral) {
  const auto records = records_of(rec({image_record(7, {3}, "cat"), image_record(9, {1, 2}, "")}));
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(records[0].at("data").bytes, "cat");
  EXPECT_THAT(records[0].at("label").as<float>(), ElementsAre(3));
  EXPECT_THAT(records[0].at("id").as<std::int64_t>(), ElementsAre(7));
  EXPECT_EQ(records[1].at("data").bytes, "");
  EXPECT_THAT(records[1].at("label").as<float>(), ElementsAre(1, 2));
}

TEST_F(RecordIo, PutsTheMagicWordBackBetweenParts) {
  const fs::path file = put("a.rec", recordio_part(1, "abcd") + recordio_part(2, "") +
                                         recordio_part(3, "e") + recordio_record(""));
  EXPECT_THAT(payloads_of(file), ElementsAre("abcd" + kRecordIoMagic + kRecordIoMagic + "e", ""));
}

TEST_F(RecordIo, ComesOutTheSameEveryWay) {
  std::vector<std::string> payloads = random_payloads(random_, 200, 900);
  for (std::string& payload : payloads) payload = image_record(payload.size(), {1}, payload);
  expect_same_every_way(rec(payloads));
  EXPECT_EQ(payloads_of(data_ / "a.rec"), payloads);
}

TEST_F(RecordIo, TakesAnIdxInAnyOrderAndFromWindows) {
  put("a.idx", "\xEF\xBB\xBFlast\t28\r\n5\t0\r\n\r\n6\t12");
  EXPECT_EQ(payloads_of(rec(words_)), words_);
  EXPECT_THAT(notes_->all(), Not(Contains(HasSubstr("a.idx"))));
  put("a.idx", "0\t12\n");
  EXPECT_THAT(error_of(data_), HasSubstr("a.idx leaves out 2 of the records"));
  options_.format = "recordio";
  EXPECT_THAT(values_of(data_, "data"), words_);
}

TEST_F(RecordIo, LeavesOutInsightFacesIndexButNamesAMissingImage) {
  const std::string face = "\xFF\xD8\xFF\xE0 face";
  std::vector<std::string> payloads{image_record(0, {3, 4}, ""), image_record(1, {0}, face),
                                    image_record(2, {0, 1}, face), image_record(3, {1, 3}, "")};
  EXPECT_THAT(labels_of(rec(payloads), "id"), ElementsAre(1, 2));
  EXPECT_THAT(notes_->all(), Contains(HasSubstr("2 records have no image")));
  payloads.push_back(image_record(4, {1}, ""));
  EXPECT_THAT(error_of(rec(payloads)), HasSubstr("it lacks its image"));
}

TEST_F(RecordIo, RefusesAnotherFilesIdx) {
  put("a.idx", "0\t0\n1\t16\n");
  EXPECT_THAT(error_of(rec(words_)),
              AllOf(HasSubstr("a.idx: line 2: it puts record 1 at offset 16"), HasSubstr("a.rec"),
                    HasSubstr("remove it")));
  options_.on_error = OnError::skip;
  EXPECT_EQ(payloads_of(data_ / "a.rec"), words_);
}

TEST_F(RecordIo, NamesACutOrSkipsIt) {
  fs::resize_file(rec(words_), 38);
  EXPECT_THAT(error_of(data_ / "a.rec"),
              HasSubstr("a.rec: record 2 at offset 28: it needs 13 bytes, but the file is cut"));
  options_.on_error = OnError::skip;
  EXPECT_THAT(payloads_of(data_ / "a.rec"), ElementsAre("one", "two 2"));
  EXPECT_EQ(stats_.skipped, 1);
}

TEST_F(RecordIo, FindsItsWayPastDamage) {
  for (const std::uint64_t offset : {12, 18}) {  // In the magic word, and in the length.
    flip_bit(rec(words_), offset);
    options_.on_error = OnError::fail;
    EXPECT_THAT(error_of(data_ / "a.rec"), HasSubstr("a.rec: record 1 at offset 12"));
    options_.on_error = OnError::skip;
    EXPECT_THAT(payloads_of(data_ / "a.rec"), ElementsAre("one", "three"));
    EXPECT_EQ(stats_.skipped, 1);
  }
}

TEST_F(RecordIo, GivesNoRecordWithAWrongLength) {
  const std::vector<std::string> payloads{"one", std::string(40, 'x'), std::string(40, 'y'),
                                          "four"};
  options_.on_error = OnError::skip;
  for (const char length : {'\x20', '\x38'}) {
    std::string file = framed(payloads, recordio_record);
    file[16] = length;
    EXPECT_THAT(payloads_of(put("a.rec", file)), ::testing::IsSubsetOf(payloads));
    EXPECT_EQ(stats_.skipped, 1);
  }
}

TEST_F(RecordIo, BlamesACutAndNotTheIdx) {
  put("a.idx", "0\t0\n1\t12\n2\t28\n");
  fs::resize_file(rec(words_), 28);
  EXPECT_THAT(error_of(data_), AllOf(HasSubstr("cut short"), Not(HasSubstr("remove it"))));
}

TEST_F(RecordIo, SurvivesAnyDamage) {
  expect_to_survive_damage(
      put("a.rec", recordio_record(image_record(0, {1, 2}, "dog")) +
                       recordio_part(1, image_record(1, {4}, "")) + recordio_part(3, "cat")),
      100);
}

class RecordIoProtobuf : public FormatTest {
 protected:
  static std::string record(const std::string& tensor, float label) {
    return map_entry(1, "values", field(2, tensor)) +
           map_entry(2, "values", field(2, field(1, stored<float>({label}))));
  }
  static std::string dense(const std::vector<float>& values) { return field(1, stored(values)); }
  static std::string sparse(const std::vector<float>& values, const std::string& keys) {
    return dense(values) + field(2, keys) + field(3, "\x09");
  }
};

TEST_F(RecordIoProtobuf, GivesSparseRowsWithTheirKeys) {
  const auto records =
      records_of(put("a", framed({record(sparse({5, 6}, "\1\7"), 1), record(field(3, "\x09"), 0)},
                                 recordio_record)));
  ASSERT_EQ(records.size(), 2);
  EXPECT_THAT(records[0].at("data").as<float>(), ElementsAre(5, 6));
  EXPECT_THAT(records[0].at("data.keys").as<std::int64_t>(), ElementsAre(1, 7));
  EXPECT_THAT(records[0].at("label").as<float>(), ElementsAre(1));
  EXPECT_THAT(records[1].at("data").as<float>(), IsEmpty());
  EXPECT_THAT(records[1].at("data.shape").as<std::int64_t>(), ElementsAre(9));
}

TEST_F(RecordIoProtobuf, JoinsPartsByEitherRule) {
  const auto magic = load<float>(kRecordIoMagic.data());
  const std::string whole = record(dense({1, magic, 2}), 0);
  const std::size_t at = whole.find(kRecordIoMagic);
  ASSERT_EQ(at % 4, 0);
  const std::string by_dmlc =
      recordio_part(1, whole.substr(0, at)) + recordio_part(3, whole.substr(at + 4));
  for (std::size_t split = 0; split <= whole.size(); split += 3) {
    const std::string by_amazon =
        recordio_part(1, whole.substr(0, split)) + recordio_part(3, whole.substr(split));
    EXPECT_THAT(
        payloads_of(put(std::to_string(split), by_amazon + by_dmlc + recordio_record(whole))),
        ElementsAre(whole, whole, whole));
  }
}

TEST_F(RecordIoProtobuf, NamesARecordOfAnotherKind) {
  const std::string good = recordio_record(record(dense({1}), 0));
  const std::string doubles = map_entry(1, "values", field(3, field(1, stored<double>({1}))));
  EXPECT_THAT(
      error_of(put("a", good + recordio_record(doubles))),
      HasSubstr(fmt::format("a: record 1 at offset {}: its field 'data' is float64", good.size())));
  options_.on_error = OnError::skip;
  EXPECT_EQ(records_of(put("b", good + recordio_record("text") + good)).size(), 2);
  EXPECT_TRUE(records_of(put("c", recordio_record("text") + good)).at(0).contains("label"));
}

TEST_F(RecordIoProtobuf, KeepsAStoredFieldThatIsNamedLikeADerivedOne) {
  const std::string lengths = map_entry(1, "text.lengths", field(2, dense({5})));
  const auto text = [](const std::string& strings) {
    return map_entry(1, "text", field(9, strings));
  };
  const Record record =
      records_of(put("a", recordio_record(lengths + text(field(1, "one"))))).at(0);
  EXPECT_THAT(record.at("text.lengths").as<float>(), ElementsAre(5));
  EXPECT_THAT(
      error_of(put("b", recordio_record(lengths + text(field(1, "one") + field(1, "two"))))),
      HasSubstr("'text.lengths' is the name of a stored field"));
}

TEST_F(RecordIoProtobuf, ComesOutTheSameEveryWayAndSurvivesAnyDamage) {
  std::vector<std::string> records(300);
  for (int i = 0; i < 300; ++i)
    records[i] = record(dense(std::vector(1 + i % 90, static_cast<float>(i))), 0);
  expect_same_every_way(put("a", framed(records, recordio_record)));
  expect_to_survive_damage(
      put("b", framed({record(sparse({5, 6}, "\1\7"), 1), records[3]}, recordio_record)), 100);
}

}  // namespace
}  // namespace forebay::test
