// Files of the cache whose checksums hold, but whose contents cannot be followed.

#include "base/checksum.hpp"
#include "formats/csv/schema.hpp"
#include "formats/schema/schema.hpp"
#include "formats/survey/survey.hpp"
#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

constexpr std::uint64_t kTopBit = std::uint64_t{1} << 63U;

std::string word_of(std::uint64_t number) { return stored<std::uint64_t>({number}); }

class Resealed : public FormatTest {
 protected:
  // Overwrites bytes of the one file of that kind, and mends its checksum; which, in a copy, does
  // not cover the footer. The next run must make it again, and deliver the same.
  void expect_remade(const fs::path& dataset, const std::string& extension, std::size_t offset,
                     const std::string& bytes) {
    SCOPED_TRACE(extension + " at " + std::to_string(offset));
    const std::vector<std::uint64_t> expected = first_ids(dataset);
    const fs::path file = files_under(options_.cache, extension).at(0);
    std::string image = read_file(file).replace(offset, bytes.size(), bytes);
    const std::size_t body_bytes = image.size() - (extension == ".unpacked" ? 48 : kChecksumBytes);
    image.replace(image.size() - kChecksumBytes, kChecksumBytes,
                  word_of(checksum(image.substr(0, body_bytes))));
    write_file(file, image);
    EXPECT_EQ(first_ids(dataset), expected);
    EXPECT_THAT(notes_->warnings(), Contains(HasSubstr("is damaged, or from another release")));
  }

  std::size_t offset_of(const fs::path& dataset, const std::string& extension,
                        const std::string& text) {
    open(dataset);
    return read_file(files_under(options_.cache, extension).at(0)).rfind(text);
  }

  std::vector<std::uint64_t> first_ids(const fs::path& dataset) {
    const std::unique_ptr<Engine> engine = open(dataset);
    const std::optional<Batch> batch = engine->next(engine->start_epoch(0));
    if (!batch) return {};
    return {batch->ids().begin(), batch->ids().end()};
  }

  std::string rows_ = "label,width\n0,1\n1,2\n0,3\n1,4\n";
  fs::path table_ = put("a.csv", rows_);
};

TEST_F(Resealed, AnIndexOfEntriesIsMadeAgain) {
  expect_remade(table_, ".index", 12, {'\0', '\2'});          // An offset of no width.
  expect_remade(table_, ".index", 24, word_of(kTopBit + 4));  // A count that wraps.
  expect_remade(table_, ".index", 56, word_of(1));            // Too small a largest record.
  expect_remade(table_, ".index", 74, {'\0'});                // Entries out of order.
}

TEST_F(Resealed, AnIndexOfRunsIsMadeAgain) {
  const fs::path array = put("a.npy", npy("'<i2'", "(4,)", "12345678"));
  expect_remade(array, ".index", 24, word_of(kTopBit));  // Rows past any offset.
  expect_remade(array, ".index", 56, word_of(0));        // Rows of no size.
  expect_remade(array, ".index", 56, word_of(1));        // Shorter than the array's.
  expect_remade(array, ".index", 72, word_of(1));        // No run for the first.
}

TEST_F(Resealed, AnIndexWithAMalformedSurveyOrSchemaIsMadeAgain) {
  // Each turns the tag of a text into that of a number.
  expect_remade(table_, ".index", offset_of(table_, ".index", "table") - 2, "\x08");
  const std::size_t column = offset_of(table_, ".index", "width") - 2;
  const char tag = read_file(files_under(options_.cache, ".index").at(0)).at(column);
  expect_remade(table_, ".index", column, {static_cast<char>(tag - 2)});
}

TEST_F(Resealed, ARecordTooShortForItsFrameIsABadOne) {
  for (const fs::path& path :
       {put("a.tfrecord", tfrecord("data")), put("a.rec", recordio_record("data"))}) {
    const std::unique_ptr<Engine> engine = open(path);
    const std::unique_ptr<Decoder> decoder = engine->job().dataset.format().raw_decoder();
    StagedBatch batch(nullptr, decoder->fields(), 1, 16);
    batch.begin(1, 16);
    EXPECT_THROW(decoder->decode({as_bytes("1234567"), 0}, batch), BadRecord);
  }
}

TEST_F(Resealed, ATarMemberStaysBytesWhateverTheSchemaSays) {
  const std::string sample = tar_member("a.bin", "12345");
  const std::unique_ptr<Engine> engine = open(put("a.tar", sample + kTarEnd));
  std::string schema = engine->job().dataset.survey().findings.schema;
  schema.at(schema.find("bin\x10") + 4) = static_cast<char>(ElementType::float32);
  const auto decoder = engine->job().dataset.format().decoder(schema);
  StagedBatch batch(nullptr, decoder->fields(), 1, sample.size());
  batch.begin(1, sample.size());
  decoder->decode({as_bytes(sample), 0}, batch);
  EXPECT_EQ(batch.columns()[0].type(), ElementType::uint8);
}

TEST_F(Resealed, AListOfClassesIsMadeAgain) {
  options_.order = Order::balanced;
  expect_remade(table_, ".classes", 32, word_of(kTopBit + 4));          // A count that wraps.
  expect_remade(table_, ".classes", 56, word_of(0));                    // An empty class.
  expect_remade(table_, ".classes", 56, word_of(5));                    // One past the end.
  expect_remade(table_, ".classes", 80, stored<std::uint32_t>({999}));  // Positions out of order.
  expect_remade(table_, ".classes", 92, stored<std::uint32_t>({4}));    // One past the index.
}

TEST_F(Resealed, AnUnpackedCopyIsMadeAgain) {
  const fs::path packed = put("a.csv.gz", gzipped(rows_));
  expect_remade(packed, ".unpacked", kPageBytes, "\x0A");  // The name, as a cut file's number.
}

TEST(ResealedParts, AListingIsRefused) {
  Listing::Builder builder("root");
  for (const char* name : {"a", "b"}) builder.add(name, FileStamp::of_object(1, ""));
  const std::string sound = as_string(builder.finish().image());
  const auto opens_with = [&](std::size_t offset, std::uint64_t number) {
    std::string body = sound.substr(0, sound.size() - kChecksumBytes);
    body.replace(offset, sizeof number, word_of(number));
    Mapping image = Mapping::anonymous(sound.size());
    std::ranges::copy(as_bytes(body + word_of(checksum(body))), image.data());
    return Listing::open(std::move(image)).has_value();
  };
  EXPECT_TRUE(opens_with(16, 0));
  // The size of all, the number of files, and the first one's start, size and name's end.
  for (const std::size_t offset : {32, 40, 48, 64, 88}) {
    for (const std::uint64_t number : {std::uint64_t{5000}, kTopBit, ~std::uint64_t{0}})
      EXPECT_FALSE(opens_with(offset, number)) << offset;
  }
}

TEST(ResealedParts, SizesThatWouldOverflowAreNotListed) {
  Listing::Builder builder("s3://bucket");
  EXPECT_THAT(message_of<DataError>([&] { builder.add("a", FileStamp::of_object(kTopBit, "")); }),
              AllOf(HasSubstr("s3://bucket: with 'a'"), HasSubstr("1024 PiB")));
}

TEST(ResealedParts, ASurveyOrASchemaIsRefused) {
  EXPECT_THROW(Survey::parse(field(8, "a detail without its name")), MalformedIndex);
  EXPECT_THROW(Schema(field(1, "a field without its type")), MalformedIndex);
  EXPECT_THROW(Schema(field(1, "a") + "\x10\x7F"), MalformedIndex);
  EXPECT_THROW(csv::Schema::parse(""), MalformedIndex);
}

}  // namespace
}  // namespace forebay::test
