#include "base/checksum.hpp"
#include "formats/index/block_layout.hpp"
#include "formats/survey/survey.hpp"
#include "tests/support/files.hpp"
#include "tests/support/synthetic_index.hpp"

namespace forebay::test {
namespace {

using namespace std::string_literals;

TEST(Index, GivesBackEveryExtentAndTheFileOrder) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    std::mt19937_64 random(seed);
    const std::vector<Extent> extents = random_extents(random);
    const SyntheticIndex made(extents);
    ASSERT_EQ(made.index.records(), extents.size());
    EXPECT_LE(made.image.size(), 80 + 12 * extents.size());
    for (std::uint64_t i = 0; i < extents.size(); ++i) {
      ASSERT_EQ(made.index.extent(RecordId{i}).offset, extents[i].offset);
      ASSERT_EQ(made.index.extent(RecordId{i}).size, extents[i].size);
      ASSERT_TRUE(i == 0 || extents[made.index.id_at(Position{i - 1})].offset <
                                extents[made.index.id_at(Position{i})].offset);
    }
  }
}

TEST(Index, BuildsInATemporaryFileWhenLarge) {
  const std::vector<Extent> extents = even_extents(400'000, 100'000'000);
  EXPECT_EQ(SyntheticIndex(extents).index.extent(RecordId{399'999}).offset, extents.back().offset);
}

TEST(Index, OverlappingRecordsAreRefused) {
  EXPECT_THAT(message_of<DataError>([] {
                SyntheticIndex({{0, 10}, {9, 10}});
              }),
              HasSubstr("records 0 and 1 overlap"));
}

TEST(Index, AnyDamageOrAnotherKeyIsNoticed) {
  const SyntheticIndex made(even_extents(10, 100), "attached");
  EXPECT_FALSE(Index::open(made.image, SyntheticIndex::kKey + 1));
  for (std::size_t offset = 0; offset < made.image.size(); ++offset) {
    std::vector<std::byte> image = made.image;
    EXPECT_FALSE(Index::open(std::span(image).first(offset), SyntheticIndex::kKey));
    image[offset] ^= std::byte{4};
    EXPECT_FALSE(Index::open(image, SyntheticIndex::kKey)) << offset;
  }
}

// Users' caches hold these bytes. If this fails, raise the version.
TEST(Index, Version3IsAsDocumented) {
  const std::string survey =
      "\x0a\x05"s
      "bytes"
      "\x12\x19\x0a\x04"
      "data"
      "\x12\x05"
      "uint8"
      "\x18\x01\x20\x00\x28\x01\x30\x01\x38\x00\x40\x00"
      "\x18\x0a"
      "\x22\x02"
      "hi"
      "\x2a\x01"
      "y"
      "\x32\x01"
      "s"
      "\x3a\x01"
      "k"
      "\x42\x01"
      "v"
      "\x48\x03"
      "\x52\x01"
      "!"
      "\x61"
      "DIGEST!!"
      "\x6a\x02"
      "/a"
      "\x72\x01?"
      "\x7a\x01z"
      "\x80\x01\x04\x88\x01\x01"
      "\x92\x01\x01L"
      "\x98\x01\x01";
  EXPECT_EQ((Survey{"bytes",
                    {{"data", "uint8", {-1}, true}},
                    "y",
                    10,
                    true,
                    {"s", {{"k", "v"}}, {"hi"}, {}, {"?"}, {"z"}, 4, 3, "!"},
                    load<std::uint64_t>("DIGEST!!"),
                    "L",
                    "/a",
                    true}
                 .serialize()),
            survey);
  EXPECT_EQ(Survey::parse(survey).serialize(), survey);

  const auto word = [](std::uint64_t value) {
    return as_string(std::as_bytes(std::span(&value, 1)));
  };
  const std::string body = "FBYINDEX\x03\0\0\0\x02\x01\x01\0"s + word(42) + word(2) + word(0) +
                           word(12) + word(12) + word(7) + word(1) + "\x00\x02\x05\x10\x00\x07"s +
                           "\x01\x00"s + "!";
  EXPECT_EQ(as_string(SyntheticIndex({{512, 5}, {16, 7}}, "!").image), body + word(checksum(body)));
  EXPECT_EQ(checksum(""), 0x2D06800538D394C2);  // XXH3's own test value.
}

TEST(BlockLayout, HoldsEveryRecordWholeWithinItsSize) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const SyntheticIndex made(random_extents(random));
    const BlockLayout layout(made.index, 4096 + random() % 300'000);
    std::uint64_t position = 0;
    for (const Block& block : layout.blocks()) {
      ASSERT_EQ(block.first_position, position);
      const Mapping memory = Mapping::anonymous(block.cached_bytes);
      const Extent first = made.index.extent_at(Position{position});
      ASSERT_LE(block.source_bytes, std::max(layout.block_bytes(), first.pages().size));
      for (; position < block.first_position + block.records; ++position) {
        const Extent record = made.index.extent_at(Position{position});
        const BlockId id = layout.block_at(record.offset);
        ASSERT_EQ(&layout[id], &block);
        const auto extents = layout.extents(id);
        ASSERT_TRUE(std::any_of(extents.begin(), extents.end(), [&](const BlockExtent& extent) {
          return extent.pages.offset % kPageBytes == 0 && extent.pages.size % kPageBytes == 0 &&
                 extent.pages.offset <= record.offset && record.end() <= extent.pages.end() &&
                 extent.offset_in_block + extent.pages.size <= block.source_bytes &&
                 layout.find_record(id, memory.data(), {}, record).data() ==
                     memory.data() + extent.offset_in_block + record.offset - extent.pages.offset;
        }));
      }
    }
    EXPECT_EQ(position, made.index.records());
  }
}

// Resident sets are stored by this cut.
TEST(BlockLayout, ReadsThroughShortGapsAndSkipsLongOnes) {
  const SyntheticIndex made(
      {{100, 10}, {68 * kKiB, 10}, {140 * kKiB, 10}, {kMiB, 200 * kKiB}, {2 * kMiB, 1}});
  EXPECT_THAT(BlockLayout(made.index, 128 * kKiB).cached_sizes(),
              ElementsAre(76 * kKiB, 200 * kKiB, 4 * kKiB));
}

}  // namespace
}  // namespace forebay::test
