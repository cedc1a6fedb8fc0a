#include <fmt/format.h>

#include "formats/shards/run_scan.hpp"
#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

// Has each file scanned alone, with hops.
struct HoppingLibrary final : ShardLibrary {
  [[nodiscard]] bool expects(std::uint64_t key) const override { return key % 4 != 0; }
  [[nodiscard]] std::optional<ShardIndex> find(std::uint64_t /*key*/, std::size_t file,
                                               ShardWorkers& workers) const override {
    std::atomic<std::uint64_t> bytes_read = 0;
    return ShardIndex::open(ShardIndex::scan_alone(workers.format(), workers.settings(), file,
                                                   Scan::Reading::hopping, workers.options(),
                                                   workers.notes(), bytes_read));
  }
};

class ShardsTest : public FormatTest {
 protected:
  template <class Choice>
  Choice any_of(std::initializer_list<Choice> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  bool rarely() { return random_() % 12 == 0; }

  std::string feature(bool is_odd) {
    if (rarely()) return field(any_of({1, 2, 3}), "");
    return is_odd ? field(1, field(1, "text"))
                  : field(3, field(1, std::string(1 + random_() % 2, 1)));
  }

  std::string record(const std::string& kind, std::uint64_t number) {
    const std::string bytes = random_bytes(random_, random_() % 9000);
    if (kind == "tar") {
      const std::string key = fmt::format("{}/{}", any_of({"cat", "dog", "val", "train"}), number);
      return tar_member(key + (rarely() ? ".png" : ".jpg"), bytes) +
             (rarely() ? "" : tar_member(key + any_of({".cls", ".txt"}), rarely() ? "x" : "1")) +
             (rarely() ? tar_member("README", "") : "");
    }
    if (kind == "tfrecord") {
      return tfrecord(rarely() ? bytes
                               : field(1, map_entry(1, any_of({"a", "b"}), feature(rarely()))));
    }
    if (kind == "rec") return recordio_record(bytes);
    if (kind == "pbr") {
      const std::string tensor = field(rarely() ? 3 : 2, field(1, std::string(8, '\0')));
      return recordio_record(field(1, field(1, any_of({"values", "b"})) + field(2, tensor)));
    }
    return rarely() ? any_of({"Total,1,cat\n", ",,\n", "1,2\n", "name,x,label\n"})
                    : fmt::format("n{},{},{}\n", number, number % 7, any_of({"cat", "dog", "eel"}));
  }

  void write_shards(const std::string& kind) {
    fs::remove_all(data_);
    for (std::uint64_t file = 0, number = 0; file < 5; ++file) {
      std::string content = kind == "csv" ? "name,x,label\n" : "";
      for (std::uint64_t left = file == 0 ? 9 : random_() % 6; left > 0; --left)
        content += record(kind, number++);
      if (kind == "tar") content += kTarEnd;
      if (file > 0 && !content.empty() && random_() % 4 == 0)
        content[random_() % content.size()] ^= 1;
      put(fmt::format("{}.{}", file, kind), content);
    }
  }

  // All that `take` makes of the dataset, or its error.
  template <class Take>
  std::string outcome(Take take) try {
    const Context context(options_, choose_platform(options_, std::make_shared<QuietNotes>()),
                          CacheDirectory::Eviction::allowed);
    const std::unique_ptr<Format> format = opener_for(data_)(context);
    Scan scan(*format, options_, *context.notes);
    take(scan);
    const IndexBuilder& builder = scan.seal();
    const std::string findings = Survey{.decoder = "", .findings = scan.findings()}.serialize();
    std::vector<std::byte> image(builder.image_bytes(findings));
    builder.write(image, 0, findings);
    return as_string(image);
  } catch (const Error& error) {
    return error.what();
  }

  // So that a scan would read 40 MB. Returns the index's lines.
  std::string write_large(const std::string& name, std::string (*frame)(const std::string&),
                          const std::function<std::string(std::uint64_t, std::uint64_t)>& line) {
    std::string content;
    std::string lines;
    for (const std::string& payload : payloads_) {
      const std::string record = frame(payload);
      lines += line(content.size(), record.size());
      content += record;
    }
    put(name, content);
    return lines;
  }

  void make_examples() {
    for (std::string& payload : payloads_)
      payload = field(1, map_entry(1, "image", field(1, field(1, payload))));
  }

  // With a fresh cache.
  double share_scanned(const fs::path& dataset) {
    fs::remove_all(options_.cache);
    options_.strategy = Strategy::none;
    return static_cast<double>(open(dataset)->job().dataset.scanned_bytes()) /
           static_cast<double>(fs::file_size(dataset));
  }

  std::vector<std::string> payloads_;
};

TEST_F(ShardsTest, FilesScannedApartGiveTheIndexOfOneScanForRandomDatasets) {
  const std::map<std::string, std::string> formats{{"tar", "tar"},
                                                   {"tfrecord", "tfrecord"},
                                                   {"rec", "recordio"},
                                                   {"pbr", "recordio-protobuf"},
                                                   {"csv", "csv"}};
  int indexed = 0;
  for (int round = 0; round < 40; ++round) {
    for (const auto& [kind, format] : formats) {
      SCOPED_TRACE(fmt::format("{}, round {}", kind, round));
      write_shards(kind);
      options_.format = format;
      options_.on_error = round % 4 == 0 ? OnError::fail : OnError::skip;
      const std::string in_turn = outcome([](Scan& scan) {
        const std::unique_ptr<ShardScan> all = scan.format().start_shard_scan(scan);
        for (std::size_t file = 0; file < scan.format().files().size(); ++file)
          all->take_file(file, scan);
        all->finish(scan);
      });
      const HoppingLibrary library;
      ASSERT_EQ(outcome([](Scan& scan) { run_scan(scan); }), in_turn);
      ASSERT_EQ(outcome([&](Scan& scan) { run_scan(scan, {{&library}}); }), in_turn);
      indexed += in_turn.starts_with("FBYINDEX") ? 1 : 0;
    }
  }
  EXPECT_GT(indexed, 130);
}

TEST_F(ShardsTest, AnIdxTakesThePlaceOfAScanAndGivesTheSameState) {
  payloads_ = random_payloads(random_, 4000, 20'000);
  const std::string lines = write_large("a.rec", recordio_record, [](auto offset, auto /*size*/) {
    return fmt::format("{0}\t{0}\n", offset);
  });
  const fs::path rec = data_ / "a.rec";
  EXPECT_GT(share_scanned(rec), 0.99);
  const std::string state = open(rec)->state();
  put("a.idx", lines);
  EXPECT_LT(share_scanned(rec), 0.05);
  EXPECT_EQ(open(rec)->state(), state);
  EXPECT_TRUE(payloads_of(rec) == payloads_);

  // One unlisted record is found as it is read, and many at once.
  const std::size_t cut = lines.find('\n', lines.size() / 3);
  put("a.idx", lines.substr(0, cut) + lines.substr(lines.find('\n', cut + 1)));
  EXPECT_THAT(error_of(rec), ::testing::AnyOf(HasSubstr("stale .idx"), HasSubstr("leaves out 1 ")));
  put("a.idx", lines.substr(0, cut));
  EXPECT_THAT(error_of(rec), HasSubstr("leaves out"));
}

TEST_F(ShardsTest, DalisIndexTakesThePlaceOfAScanUnlessItIsStaleOrFieldsComeAndGo) {
  payloads_ = random_payloads(random_, 4000, 20'000);
  make_examples();
  const auto write = [&] {
    return write_large("a.tfrecord", tfrecord,
                       [](auto offset, auto size) { return fmt::format("{} {}\n", offset, size); });
  };
  const std::string lines = write();
  const fs::path file = data_ / "a.tfrecord";
  const std::vector<Record> scanned = records_of(file);
  for (const char* const name : {"a.tfrecord.idx", "a.index"}) {
    const fs::path index = put(name, lines);
    EXPECT_LT(share_scanned(file), 0.12);
    EXPECT_TRUE(records_of(file) == scanned);
    put(name, lines.substr(0, lines.size() / 2));
    EXPECT_GT(share_scanned(file), 0.99);
    fs::remove(index);
  }

  const std::string odd = field(1, map_entry(1, "rare", field(3, field(1, "\1"))));
  payloads_[1000] += odd;
  put("a.idx", write());
  EXPECT_THAT(error_of(file), HasSubstr("state `format` to have all records scanned"));
  payloads_[0] += odd;
  put("a.idx", write());
  EXPECT_EQ(records_of(file)[1000]["rare"].as<std::int64_t>(), std::vector<std::int64_t>{1});
}

}  // namespace
}  // namespace forebay::test
