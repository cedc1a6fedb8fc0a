#include "formats/crc32c.hpp"
#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

class TfRecord : public FormatTest {
 protected:
  static std::string strings(const std::vector<std::string>& all) {
    return field(1, framed(all, [](const std::string& text) { return field(1, text); }));
  }
  static std::string floats(const std::vector<float>& all) {
    return field(2, field(1, stored(all)));
  }
  static std::string integers(const std::string& varints) { return field(3, field(1, varints)); }
  static std::string example(const std::map<std::string, std::string>& features) {
    std::string entries;
    for (const auto& [name, feature] : features) entries += map_entry(1, name, feature);
    return field(1, entries);
  }

  fs::path file(const std::vector<std::string>& payloads) {
    return put("a.tfrecord", framed(payloads, tfrecord));
  }
};

TEST(Crc32c, GivesThePublishedValueHoweverItIsSplit) {
  EXPECT_EQ(crc32c(as_bytes("123456789")), 0xE3069283);
  std::mt19937_64 random(0);
  const std::string text = random_bytes(random, 100'003);
  std::uint32_t piecemeal = 0;
  for (std::size_t at = 0; at < text.size(); at += 7)
    piecemeal = crc32c(as_bytes(std::string_view(text).substr(at, 7)), piecemeal);
  EXPECT_EQ(crc32c(as_bytes(text)), piecemeal);
}

TEST_F(TfRecord, GivesFeaturesAsFieldsAndMissingOnesEmpty) {
  const auto records =
      records_of(file({example({{"image", strings({"cat"})}, {"label", integers("\3")}}),
                       example({{"box", floats({1, 2})},
                                {"tags", strings({"a", "bcd"})},
                                {"label", integers("\4")}})}));
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(records[0].at("image").bytes, "cat");
  EXPECT_THAT(records[0].at("label").as<std::int64_t>(), ElementsAre(3));
  EXPECT_EQ(records[0].at("box"), (Value{ElementType::float32, {0}, ""}));
  EXPECT_THAT(records[1].at("box").as<float>(), ElementsAre(1, 2));
  EXPECT_EQ(records[1].at("tags").bytes, "abcd");
  EXPECT_THAT(records[1].at("tags.lengths").as<std::int64_t>(), ElementsAre(1, 3));
  EXPECT_FALSE(records[1].contains("image.lengths"));
}

TEST_F(TfRecord, NamesAnExampleThatLacksItsLabelOrItsImage) {
  const std::string whole = example({{"image", strings({"cat"})}, {"label", integers("\3")}});
  for (const std::string& unlabelled : {example({{"image", strings({"dog"})}}),
                                        example({{"image", strings({"dog"})}, {"label", ""}})})
    EXPECT_THAT(error_of(file({whole, unlabelled, whole})), HasSubstr("it lacks its label"));
  options_.label = "none";
  EXPECT_EQ(records_of(data_).size(), 3);
  EXPECT_THAT(error_of(file({whole, example({{"label", integers("\3")}}), whole})),
              AllOf(HasSubstr("record 1"), HasSubstr("it lacks its image")));
}

TEST_F(TfRecord, KeepsTheListsOfASequenceExample) {
  const std::string steps = field(1, floats({1, 2})) + field(1, floats({3, 4}));
  const Record record =
      records_of(file({example({{"x", integers("\1")}}) + field(2, map_entry(1, "x", steps))}))
          .at(0);
  EXPECT_THAT(record.at("x").as<std::int64_t>(), ElementsAre(1));
  EXPECT_THAT(record.at("sequence/x").shape, ElementsAre(2, 2));
  EXPECT_THAT(record.at("sequence/x").as<float>(), ElementsAre(1, 2, 3, 4));
}

// Each small integer takes eight times its room, and one record has far more than the mean.
TEST_F(TfRecord, GrowsABatchThatOutrunsItsEstimate) {
  std::vector<std::string> payloads(2000, example({{"pad", strings({std::string(300, 'x')})}}));
  for (int i = 0; i < 7; ++i) payloads[100 + i] = example({{"ids", integers(std::string(300, 5))}});
  options_.order = Order::stored;
  const auto records = records_of(file(payloads));
  for (int i = 98; i < 109; ++i) {
    const bool has_ids = i >= 100 && i < 107;
    EXPECT_EQ(records[i].at("ids").as<std::int64_t>(),
              std::vector<std::int64_t>(has_ids ? 300 : 0, 5));
    EXPECT_EQ(records[i].at("pad").bytes, std::string(has_ids ? 0 : 300, 'x'));
  }
}

TEST_F(TfRecord, TakesAnyBytesThoughTheLengthLooksCompressed) {
  for (const std::size_t size : {0x088B1F, 0x9C78, 0, 3 << 20}) {
    const std::vector payloads{random_bytes(random_, size), std::string("text")};
    EXPECT_TRUE(payloads_of(file(payloads)) == payloads) << size;
    EXPECT_EQ(records_of(data_).at(1).at("data").bytes, "text");
  }
}

TEST_F(TfRecord, NamesAFailedCrcOrSkipsItsRecord) {
  for (const auto& [offset, part] : {std::pair(21, "length"), std::pair(32, "data")}) {
    flip_bit(file({"one", "two", "three"}), offset);
    options_.on_error = OnError::fail;
    EXPECT_THAT(error_of(data_), HasSubstr(std::string("a.tfrecord: record 1 at offset 19: its ") +
                                           part + " fails its CRC"));
    options_.on_error = OnError::skip;
    EXPECT_THAT(payloads_of(data_), ElementsAre("one", "three"));
    EXPECT_EQ(stats_.skipped, 1);
  }
}

TEST_F(TfRecord, AllocatesNothingForALengthPastTheEnd) {
  const std::string length = stored<std::uint64_t>({std::uint64_t{1} << 60U});
  const std::string front = length + stored<std::uint32_t>({masked(crc32c(as_bytes(length)))});
  EXPECT_THAT(error_of(put("a", tfrecord("one") + front + "some data")),
              AllOf(HasSubstr("record 1 at offset 19"), HasSubstr("cut short")));
}

TEST_F(TfRecord, ComesOutTheSameEveryWayAndSurvivesAnyDamage) {
  std::vector<std::string> payloads = random_payloads(random_, 200, 900);
  for (std::string& payload : payloads)
    payload = example({{"image", strings({payload})}, {"label", integers("\1\2")}});
  expect_same_every_way(file(payloads));
  payloads.resize(3);
  expect_to_survive_damage(file(payloads), 40);
}

// The CRC would keep damage from the parser, so here it comes before the framing.
TEST_F(TfRecord, SurvivesAnyPayload) {
  const std::string sound =
      example({{"a", strings({"b", "c"})}, {"d", floats({1})}, {"e", integers("\1\x80\1")}}) +
      field(2, map_entry(1, "f", field(1, integers("\2")) + field(1, integers("\3\4"))));
  std::vector<std::string> payloads(6000, sound);
  for (std::size_t i = 4000; i < payloads.size(); ++i)
    payloads[i][random_() % sound.size()] = static_cast<char>(random_());
  options_.on_error = OnError::skip;
  const std::size_t read = records_of(file(payloads)).size();
  EXPECT_GT(read, 4000);
  EXPECT_GT(stats_.skipped, 500);
  EXPECT_EQ(read + stats_.skipped, payloads.size());
}

}  // namespace
}  // namespace forebay::test
