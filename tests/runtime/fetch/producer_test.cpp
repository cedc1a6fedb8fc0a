#include "formats/index/producer.hpp"

#include "io/local/local_file.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

constexpr std::uint64_t kPagedRecords = 400;
constexpr std::uint64_t kPagedRecordBytes = 1500;

// Packs its blocks, but expects every third to take a tenth of its true size.
class Optimist final : public Producer {
 public:
  using Producer::Producer;

  void estimate_sizes(BlockLayout& layout) const override {
    for (BlockId block{}; block < layout.size(); ++block) {
      const std::uint64_t bytes =
          layout[block].records * (kPagedRecordBytes + sizeof(RecordTable::Entry));
      layout.expect_table(block, block % 3 == 0 ? bytes / 10 : bytes);
    }
  }

  [[nodiscard]] Recipe recipe(const BlockLayout& layout, BlockId block,
                              std::span<std::byte> room) const override {
    const std::uint64_t last = layout[block].first_position + layout[block].records - 1;
    const auto writer = std::make_shared<RecordTable::Writer>(room, layout[block].records);
    // Backwards, since a table takes its records in any order.
    return {
        {layout[block].records,
         [last](std::uint64_t i) {
           return Extent{(last - i) * kPageBytes, kPagedRecordBytes};
         },
         [last, writer](std::uint64_t i, Bytes bytes) { writer->add(RecordId{last - i}, bytes); }},
        [writer] { return writer->finish(); }};
  }
};

// A record at the start of each page.
class PagedFormat final : public Format {
 public:
  using Format::Format;

  [[nodiscard]] std::string_view name() const override { return "paged"; }
  [[nodiscard]] const Producer* producer() const override { return &producer_; }
  void scan(Scan& scan) const override {
    for (std::uint64_t id = 0; id < kPagedRecords; ++id)
      scan.append({id * kPageBytes, kPagedRecordBytes});
  }

 private:
  Optimist producer_{source()};
};

class Producers : public FormatTest {
 protected:
  static std::string value_of(std::uint64_t id, std::size_t size) {
    return fmt::format("{:<{}}", id, size);
  }

  // Checks every record, and returns the epoch's figures.
  static EpochStats run(Engine& engine, std::uint64_t epoch, std::size_t record_bytes) {
    for (const std::uint64_t ticket = engine.start_epoch(epoch);
         const auto batch = engine.next(ticket);) {
      for (std::size_t i = 0; i < batch->size(); ++i)
        EXPECT_EQ(as_string((*batch)["data"].record(i)), value_of(batch->ids()[i], record_bytes));
    }
    return engine.stats();
  }

  // So many for each class.
  void put_small_files(const std::vector<int>& counts) {
    for (std::size_t label = 0, id = 0; label < counts.size(); ++label) {
      for (int i = 0; i < counts[label]; ++i, ++id)
        put(fmt::format("{}/{:05}.bin", label, id), value_of(id, 100));
    }
  }
};

TEST_F(Producers, ABlockThatOutgrowsItsRoomStreams) {
  std::string content;
  for (std::uint64_t id = 0; id < kPagedRecords; ++id) content += value_of(id, kPageBytes);
  const fs::path file = put("paged", content);
  const FormatOpener open_paged = [&](const Context& context) {
    return std::make_unique<PagedFormat>(
        FileSet(std::make_shared<LocalFile>(file, context.io, *context.notes)));
  };
  options_.block_size = 20 * kPageBytes;
  options_.sub_dataset_size = 40 * kPageBytes;
  for (const Strategy strategy : {Strategy::fixed, Strategy::sliding, Strategy::none}) {
    options_.strategy = strategy;
    Engine engine(open_paged, options_, choose_platform(options_, std::make_shared<QuietNotes>()));
    EXPECT_EQ(run(engine, 0, kPagedRecordBytes).records, kPagedRecords);
    const EpochStats later = run(engine, 1, kPagedRecordBytes);
    EXPECT_EQ(later.records, kPagedRecords);
    // Of the 20 blocks, 7 have outgrown their slots.
    EXPECT_EQ(later.hit_bytes, strategy == Strategy::fixed ? 13 * 20 * kPageBytes : 0);
  }
}

TEST_F(Producers, SmallFilesAreCachedWithoutTheirPadding) {
  put_small_files({500, 500});
  options_.strategy = Strategy::fixed;
  options_.cache_size = "400K";  // A tenth of the files' pages.
  EXPECT_EQ(run(*open(data_), 0, 100).disk_bytes, 1000 * kPageBytes);
  const EpochStats warm = run(*open(data_), 0, 100);
  EXPECT_EQ(warm.records, 1000);
  EXPECT_EQ(warm.disk_bytes, 0);
}

TEST_F(Producers, APackedBlockMayHaveARecordLargerThanTheirBuffer) {
  put_small_files({100, 100});
  const std::string large(300'000, 'x');
  put("0/00050.bin", large);
  options_.block_size = "1M";
  options_.dram = "4M";
  EXPECT_EQ(open(data_)->job().order.layout()[BlockId{0}].has_table, 1);
  EXPECT_EQ(payloads_of(data_).at(50), large);
}

TEST_F(Producers, RareClassesAreCachedWithoutTheirNeighbours) {
  std::string list;
  for (std::uint64_t id = 0; id < 1000; ++id)
    list += fmt::format("{} {}\n",
                        put(fmt::format("{:05}.bin", id), value_of(id, 100)).filename().string(),
                        id < 80 && id % 4 == 0 ? 1 : 0);
  options_.order = Order::balanced;
  options_.block_size = 20 * kPageBytes;
  options_.sub_dataset_size = 80 * kPageBytes;
  options_.strategy = Strategy::fixed;
  const auto engine = open(put("list.txt", list));
  const Job& job = engine->job();
  ASSERT_THAT(job.order.deal().preloaded_blocks(), Not(IsEmpty()));
  const Block& rare = job.order.layout()[job.order.deal().preloaded_blocks()[0]];
  EXPECT_EQ(rare.records, 20);
  EXPECT_EQ(rare.cached_bytes, kPageBytes);
  const EpochStats stats = run(*engine, 0, 100);
  EXPECT_EQ(stats.records, 1000);
  EXPECT_EQ(stats.single_reads, 0);
}

TEST_F(Producers, EmulatedNvramIsChargedForWhatTheyWrite) {
  put_small_files({50, 50});
  options_.strategy = Strategy::fixed;
  options_.tier = "emulated";
  const auto engine = open(data_);
  const std::uint64_t written = run(*engine, 0, 100).cache_written_bytes;
  EXPECT_GT(written, 100 * 100);
  EXPECT_EQ(engine->job().context.medium->traffic().value_or(Medium::Traffic{}).written_bytes,
            written);
}

}  // namespace
}  // namespace forebay::test
