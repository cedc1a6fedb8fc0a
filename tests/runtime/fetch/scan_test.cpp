#include <fmt/core.h>

#include "io/sequential_reader.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

class Scanning : public FormatTest {
 protected:
  Scanning() {
    options_.block_size = 256 * kKiB;
    options_.sub_dataset_size = kMiB;
    options_.dram = 6 * kMiB;
  }

  // Without the page cache, which `auto` would leave the data to.
  std::unique_ptr<Engine> open_cold() {
    Platform platform = choose_platform(options_, notes_ = std::make_shared<QuietNotes>());
    platform.io.use_page_cache = false;
    return std::make_unique<Engine>(file_, options_, platform, 1);
  }

  // The share of the file that it reads from the source.
  double run_epoch(Engine& engine) {
    const std::uint64_t ticket = engine.start_epoch(0);
    while (const std::optional<Batch> batch = engine.next(ticket)) {
      for (std::size_t i = 0; i < batch->size(); ++i)
        EXPECT_TRUE(as_string((*batch)["data"].record(i)) == payloads_[batch->ids()[i]]);
    }
    EXPECT_EQ(engine.stats().records, payloads_.size() / engine.job().spec.lanes);
    return static_cast<double>(engine.stats().disk_bytes) /
           static_cast<double>(fs::file_size(file_));
  }

  std::vector<std::string> payloads_ = random_payloads(random_, 2000, 16'000);
  fs::path file_ = put("a.tfrecord", framed(payloads_, tfrecord));
};

TEST_F(Scanning, ReadsTheFileOnceAndFillsTheResidentSet) {
  {
    const std::unique_ptr<Engine> engine = open_cold();
    EXPECT_LT(engine->job().dataset.scanned_bytes() - fs::file_size(file_), 2 * kMiB);
    EXPECT_LT(run_epoch(*engine), 0.04);
  }
  const std::unique_ptr<Engine> again = open_cold();
  EXPECT_EQ(again->job().dataset.scanned_bytes(), 0);
  EXPECT_EQ(run_epoch(*again), 0);
  EXPECT_LE(again->job().dataset.index().image_bytes(), 12 * payloads_.size());
}

TEST_F(Scanning, FillsACacheOfHalfTheDataWithinItsSize) {
  options_.strategy = Strategy::fixed;
  options_.cache_size = fs::file_size(file_) / 2;
  const double first = run_epoch(*open_cold());
  EXPECT_LE(bytes_under(options_.cache), options_.cache_size->bytes);
  EXPECT_NEAR(first, run_epoch(*open_cold()), 0.08);
  EXPECT_LT(first, 0.62);
}

TEST_F(Scanning, OneRankFillsAHalfCacheForAllTheRanksOfItsHost) {
  payloads_ = random_payloads(random_, 2000, 64'000);
  file_ = put("b.tfrecord", framed(payloads_, tfrecord));
  options_.strategy = Strategy::fixed;
  options_.cache_size = fs::file_size(file_) / 2;
  options_.block_size = options_.sub_dataset_size = std::nullopt;
  options_.dram = 16 * kMiB;
  std::array<std::array<double, 4>, 2> shares{};  // By run and rank.
  for (auto& run : shares) {
    for (std::uint32_t rank = 0; rank < 4; ++rank) {
      const Environment launcher(
          fmt::format("RANK={0} WORLD_SIZE=4 LOCAL_RANK={0} LOCAL_WORLD_SIZE=4", rank));
      run.at(rank) = run_epoch(*open_cold());
    }
  }
  EXPECT_THAT(shares[1], ::testing::Each(::testing::DoubleNear(0.14, 0.03)));
  EXPECT_THAT(shares[0], ::testing::Pointwise(::testing::DoubleNear(0.02), shares[1]));
}

TEST_F(Scanning, PeeksGiveTheFilesBytesAcrossTheRingsEnd) {
  const std::string content = read_file(file_);
  const std::unique_ptr<Engine> engine = open_cold();
  std::string passed;
  SequentialReader reader(engine->job().dataset.source(), 0,
                          [&](std::uint64_t offset, Bytes pages) {
                            EXPECT_EQ(offset, passed.size());
                            passed += as_text(pages);
                          });
  for (std::uint64_t offset = 0; offset < content.size(); offset += random_() % (300 * kKiB)) {
    const std::uint64_t size =
        std::min(random_() % (2 * kMiB) >> random_() % 8, content.size() - offset);
    ASSERT_TRUE(as_text(reader.peek(offset, size)) ==
                std::string_view(content).substr(offset, size));
  }
  reader.finish();
  EXPECT_TRUE(passed.starts_with(content));
}

}  // namespace
}  // namespace forebay::test
