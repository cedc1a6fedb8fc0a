#include <cstring>
#include <protozero/pbf_writer.hpp>

#include "formats/datum/datum.hpp"
#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

using namespace std::string_literals;

class DatumTest : public EngineTest {
 protected:
  // All of them, parsed, in one batch.
  Batch load(const std::vector<std::string>& values) {
    write(values);
    options_.raw = false;
    options_.order = Order::stored;
    options_.batch_size = static_cast<std::uint32_t>(values.size());
    const auto engine = open();
    return engine->next(engine->start_epoch(0)).value();
  }

  template <class Element>
  static std::vector<Element> elements(const Tensor& tensor) {
    const auto* const first = static_cast<const Element*>(tensor.data());
    const std::size_t count = tensor.size_bytes() / sizeof(Element);
    return {first, first + count};
  }

  static std::vector<std::int64_t> list(std::span<const std::int64_t> shape) {
    return {shape.begin(), shape.end()};
  }

  static std::string float_datum(const std::vector<float>& values, bool packed) {
    std::string datum = "\x08\x01\x10\x01\x18"s + static_cast<char>(values.size());
    protozero::pbf_writer message(datum);
    if (packed) message.add_packed_float(6, values.begin(), values.end());
    for (const float value : packed ? std::vector<float>() : values) message.add_float(6, value);
    return datum;
  }
};

TEST_F(DatumTest, RawOnesMakeADenseTensorAndLabels) {
  // The second has NVIDIA Caffe's record_id.
  const Batch batch =
      load({make_datum({1, 2, 3}, "abcdef", 7), make_datum({1, 2, 3}, "ghijkl", -1) + "\x40\x05"});
  EXPECT_TRUE(batch["data"].dense());
  EXPECT_EQ(batch["data"].type(), ElementType::uint8);
  EXPECT_THAT(list(batch["data"].shape()), ElementsAre(2, 1, 2, 3));
  EXPECT_THAT(elements<char>(batch["data"]), ::testing::ElementsAreArray("abcdefghijkl", 12));
  EXPECT_EQ(batch["label"].type(), ElementType::int64);
  EXPECT_THAT(list(batch["label"].shape()), ElementsAre(2));
  EXPECT_THAT(elements<std::int64_t>(batch["label"]), ElementsAre(7, -1));
  EXPECT_THAT(message_of<Error>([&] { (void)batch["image"]; }),
              HasSubstr("no field 'image'; it has 'data', 'label'"));
}

TEST_F(DatumTest, FloatsMayBePackedOrNot) {
  const Batch batch = load({float_datum({1.5F, -2}, false), float_datum({3, 1e-9F}, true)});
  EXPECT_EQ(batch["data"].type(), ElementType::float32);
  EXPECT_THAT(list(batch["data"].shape()), ElementsAre(2, 1, 1, 2));
  EXPECT_THAT(elements<float>(batch["data"]), ElementsAre(1.5F, -2, 3, 1e-9F));
  EXPECT_THAT(elements<std::int64_t>(batch["label"]), ElementsAre(0, 0));
}

TEST_F(DatumTest, EncodedOnesAreBytesWithOffsets) {
  const Batch batch =
      load({"\x22\x04JPEG\x28\x03\x38\x01", make_datum({1, 1, 3}, "PNG", 4) + "\x38\x01"});
  const Tensor data = batch["data"];
  EXPECT_FALSE(data.dense());
  EXPECT_THAT(std::vector(data.offsets().begin(), data.offsets().end()), ElementsAre(0, 4, 7));
  EXPECT_EQ(as_string(data.record(1)), "PNG");
  EXPECT_THAT(list(data.record_shape(1)), ElementsAre(3));
  EXPECT_THAT(elements<std::int64_t>(batch["label"]), ElementsAre(3, 4));
}

TEST_F(DatumTest, RecordsThatDisagreeKeepTheirOwnShapes) {
  const Batch batch = load({make_datum({1, 2, 2}, "abcd", 0), make_datum({1, 2, 2}, "efgh", 0),
                            make_datum({1, 4, 1}, "ijkl", 0), make_datum({3, 9, 9}, "short", 0),
                            float_datum({1}, true)});
  const Tensor data = batch["data"];
  EXPECT_FALSE(data.dense());
  EXPECT_EQ(data.type(), ElementType::uint8);
  EXPECT_THAT(list(data.shape()), ElementsAre(21));
  EXPECT_EQ(as_string(data.record(1)), "efgh");
  EXPECT_THAT(list(data.record_shape(1)), ElementsAre(1, 2, 2));
  EXPECT_THAT(list(data.record_shape(2)), ElementsAre(1, 4, 1));
  EXPECT_THAT(list(data.record_shape(3)), ElementsAre(5));
  EXPECT_EQ(as_string(data.record(4)), "\0\0\x80\x3f"s);
}

TEST_F(DatumTest, OtherValuesAreDeliveredWhole) {
  const std::string datum = make_datum({1, 1, 1}, "x", 1);
  const std::string annotated = "\x0a"s + static_cast<char>(datum.size()) + datum;
  // The last is a JSON string, which protobuf takes for a `data` field.
  for (const std::string& value :
       {annotated, "\x89PNG\r\n"s, ""s, datum.substr(0, 8), R"(" )" + std::string(31, 'a') + '"'}) {
    const Batch batch = load({value, value});
    EXPECT_EQ(batch.fields().size(), 1);
    EXPECT_EQ(as_string(batch["data"].record(1)), value);
  }
}

TEST_F(DatumTest, OneNonDatumInTheSampleDoesNotMakeThemAllBytes) {
  std::vector<std::string> values = random_datums(1000, 3000);
  values.emplace_back("1000");
  EXPECT_THAT(message_of<DataError>([&] { load(values); }), HasSubstr("record 1000 at offset"));
}

TEST_F(DatumTest, ANonDatumThatTheSampleMissedIsNamed) {
  std::vector<std::string> values = random_datums(1000, 3000);
  values[505] = std::string(3000, '?');
  EXPECT_THAT(
      message_of<DataError>([&] { load(values); }),
      AllOf(HasSubstr(data_file_.string() + ": record 505 at offset"), HasSubstr("set `raw`")));
}

TEST_F(DatumTest, DamagedOnesNeverOutgrowTheirStoredSize) {
  struct Bounded : FieldWriter {
    std::byte* add(std::size_t field, ElementType /*type*/, std::span<const std::int64_t> /*shape*/,
                   std::size_t size) override {
      if (field == 0) data_bytes = size;
      space = std::vector<std::byte>(size);  // Exactly, for the address sanitizer.
      return space.data();
    }
    std::size_t data_bytes = 0;
    std::vector<std::byte> space;
  } out;
  std::mt19937_64 random(0);
  const std::array sound{make_datum({1, 2, 3}, "abcdef", -7), float_datum({1, 2, 3}, false),
                         float_datum({1, 2, 3}, true)};
  int accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string value = sound.at(random() % 3) + sound.at(random() % 3).substr(0, random() % 30);
    value[random() % value.size()] = static_cast<char>(random());
    try {
      make_datum_decoder()->decode({as_bytes(value), 0}, out);
    } catch (const BadRecord&) {
      continue;
    }
    ++accepted;
    ASSERT_LE(out.data_bytes, value.size());
  }
  EXPECT_GT(accepted, 1000);
}

TEST_F(DatumTest, TheSurveyTellsSortedLabelsFromShuffled) {
  write(random_datums(3000, 100));
  EXPECT_EQ(open()->job().dataset.survey().sorted_classes, 0);
  for (const int classes : {2, 10, 200}) {
    std::vector<std::string> values(3000);
    for (int i = 0; i < 3000; ++i) {
      values[static_cast<std::size_t>(i)] =
          make_datum({1, 1, 3000}, std::string(3000, 'x'), 10 * (i * classes / 3000));
    }
    write(values);
    EXPECT_NEAR(static_cast<double>(open()->job().dataset.survey().sorted_classes), classes,
                classes / 10.0);
  }
}

TEST_F(DatumTest, TheSurveyCountsClassesWhateverTheirNumberAndSize) {
  const auto survey_of = [&](int records, int each) {
    std::vector<std::string> values;
    values.reserve(records);
    for (int i = 0; i < records; ++i)
      values.push_back(make_datum({1, 1, 3000}, std::string(3000, 'x'), i / each));
    write(values);
    return open()->job().dataset.survey();
  };
  for (const int classes : {63, 94, 1023, 1024, 1025}) {
    for (const int each : {1, 4})
      EXPECT_EQ(survey_of(classes * each, each).sorted_classes, classes);
  }
  const Survey one_class = survey_of(100, 100);
  EXPECT_FALSE(one_class.looks_shuffled || one_class.sorted_classes > 0);
}

}  // namespace
}  // namespace forebay::test
