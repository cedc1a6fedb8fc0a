#include <fcntl.h>

#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

class Unpacked : public FormatTest {
 protected:
  [[nodiscard]] fs::path copy() const {
    const std::vector<fs::path> copies = files_under(options_.cache, ".unpacked");
    EXPECT_EQ(copies.size(), 1);
    return copies.at(0);
  }

  std::vector<std::string> payloads_ = random_payloads(random_, 300, 900);
  fs::path file_ = put("my data.gz", gzipped(framed(payloads_, tfrecord)));
};

TEST_F(Unpacked, IsMadeOnceAndAgainWhenLostDamagedOrStale) {
  EXPECT_TRUE(payloads_of(file_) == payloads_);
  const UniqueFd made(::open(copy().c_str(), O_RDONLY | O_CLOEXEC));
  EXPECT_TRUE(payloads_of(file_) == payloads_);
  EXPECT_TRUE(fs::equivalent(copy(), "/proc/self/fd/" + std::to_string(made.get())));

  fs::remove(copy());
  EXPECT_TRUE(payloads_of(file_) == payloads_);
  EXPECT_THAT(notes_->warnings(), IsEmpty());

  flip_bit(copy(), 5000);
  EXPECT_TRUE(payloads_of(file_) == payloads_);
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("unpacking it again")));

  put("my data.gz", gzipped(tfrecord("new")) + gzipped(tfrecord("stream")));
  EXPECT_THAT(payloads_of(file_), ElementsAre("new", "stream"));
  EXPECT_LT(fs::file_size(copy()), 3 * kPageBytes);
}

TEST_F(Unpacked, HasTheLayoutOfVersion2) {
  open(file_);
  const std::string content = read_file(copy());
  EXPECT_TRUE(content.starts_with(framed(payloads_, tfrecord)));
  EXPECT_EQ(content.substr(content.size() - 48, 16), "FBYUNPCK" + stored<std::uint64_t>({2}));
}

TEST_F(Unpacked, SaysWhatToDoWhereItDoesNotFit) {
  options_.cache_size = 64 * kKiB;
  EXPECT_THAT(error_of(file_), AllOf(HasSubstr("`cache-size`"), HasSubstr("gunzip")));
  EXPECT_EQ(bytes_under(options_.cache), 0);
}

TEST_F(Unpacked, NamesACutOrKeepsWhatPrecedesIt) {
  fs::resize_file(file_, fs::file_size(file_) / 2);
  options_.on_error = OnError::skip;
  const std::vector<std::string> kept = payloads_of(file_);
  EXPECT_GT(kept.size(), 100);
  EXPECT_TRUE(std::equal(kept.begin(), kept.end(), payloads_.begin()));
  EXPECT_EQ(stats_.skipped, 1);
  options_.on_error = OnError::fail;
  EXPECT_THAT(error_of(file_), HasSubstr("my data.gz: its compressed data is cut short at offset"));
}

TEST_F(Unpacked, ComesOutTheSameEveryWayAndSurvivesAnyDamage) {
  expect_same_every_way(file_);
  expect_to_survive_damage(file_, 40);
}

TEST_F(Unpacked, GivesNoPartOfTheRowThatIsCutAndSaysSoEachTime) {
  std::string table = "label,amount\n";
  for (int row = 0; row < 3000; ++row)
    table += "1," + std::to_string(100'000 + random_() % 900'000) + "\n";
  options_.on_error = OnError::skip;
  for (std::size_t size = 5000; size < 5008; ++size) {
    const fs::path file = put("a.csv.gz", gzipped(table).substr(0, size));
    for (int run = 0; run < 2; ++run) {
      EXPECT_EQ(payloads_of(file).back().size(), 8);
      EXPECT_THAT(notes_->warnings(), Contains(HasSubstr("its compressed data is cut short")));
    }
  }
}

}  // namespace
}  // namespace forebay::test
