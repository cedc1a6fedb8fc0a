#include "tests/support/records.hpp"

namespace forebay::test {

FormatTest::FormatTest() {
  options_.cache = directory_ / "cache";
  options_.dram = 64 * kMiB;
  options_.batch_size = 7;
}

fs::path FormatTest::put(const fs::path& name, const std::string& content) const {
  fs::create_directories((data_ / name).parent_path());
  write_file(data_ / name, content);
  return data_ / name;
}

std::unique_ptr<Engine> FormatTest::open(const fs::path& dataset) {
  notes_ = std::make_shared<QuietNotes>();
  return std::make_unique<Engine>(dataset, options_, choose_platform(options_, notes_), 1);
}

std::vector<Record> FormatTest::records_of(const fs::path& dataset) {
  const std::unique_ptr<Engine> engine = open(dataset);
  std::map<std::uint64_t, Record> by_id;
  const std::uint64_t ticket = engine->start_epoch(0);
  while (const std::optional<Batch> batch = engine->next(ticket)) {
    for (const Tensor& field : batch->fields()) {
      for (std::size_t i = 0; i < batch->size(); ++i) {
        const Shape shape = field.record_shape(i);
        by_id[batch->ids()[i]][std::string(field.name())] = {
            field.type(), {shape.begin(), shape.end()}, as_string(field.record(i))};
      }
    }
  }
  stats_ = engine->stats();
  EXPECT_EQ(by_id.size(), stats_.records);
  std::vector<Record> records;
  records.reserve(by_id.size());
  for (auto& [id, record] : by_id) records.push_back(std::move(record));
  return records;
}

std::vector<std::string> FormatTest::payloads_of(const fs::path& dataset) {
  const Options stated = options_;
  options_.raw = true;
  std::vector<std::string> payloads;
  std::uint64_t bytes = 0;
  for (Record& record : records_of(dataset))
    bytes += payloads.emplace_back(record["data"].bytes).size();
  options_ = stated;
  EXPECT_EQ(stats_.bytes, bytes);
  return payloads;
}

std::vector<std::int64_t> FormatTest::labels_of(const fs::path& dataset, const std::string& field) {
  std::vector<std::int64_t> labels;
  for (const Record& record : records_of(dataset)) {
    EXPECT_EQ(record.at(field).type, ElementType::int64);
    labels.push_back(record.at(field).as<std::int64_t>().at(0));
  }
  return labels;
}

std::vector<std::string> FormatTest::values_of(const fs::path& dataset, const std::string& field) {
  std::vector<std::string> values;
  for (const Record& record : records_of(dataset)) values.push_back(record.at(field).bytes);
  return values;
}

std::vector<std::string> FormatTest::summary_of(const fs::path& dataset) {
  std::vector<std::string> lines;
  for (const Record& record : records_of(dataset)) {
    lines.push_back(record.at("data").bytes + ":" +
                    std::to_string(record.at("label").as<std::int64_t>().at(0)));
  }
  return lines;
}

std::string FormatTest::error_of(const fs::path& dataset) {
  return message_of<Error>([&] { records_of(dataset); });
}

void FormatTest::expect_same_every_way(const fs::path& dataset) {
  const Options stated = options_;
  const std::vector<Record> expected = records_of(dataset);
  EXPECT_EQ(open(dataset)->job().dataset.index().payload_bytes(), stats_.bytes);
  options_.block_size = 8 * kKiB;
  options_.sub_dataset_size = 24 * kKiB;
  EXPECT_GT(open(dataset)->job().order.layout().blocks().size(), 3);
  for (const Strategy strategy :
       {Strategy::automatic, Strategy::sliding, Strategy::fixed, Strategy::none}) {
    fs::remove_all(options_.cache);
    for (const Order order : {Order::rolling, Order::stored, Order::full}) {
      options_.strategy = strategy;
      options_.order = order;
      EXPECT_TRUE(records_of(dataset) == expected)
          << static_cast<int>(strategy) << " " << static_cast<int>(order);
    }
  }
  options_ = stated;
}

void FormatTest::expect_to_survive_damage(const fs::path& file, int rounds,
                                          const fs::path& dataset) {
  const Options stated = options_;
  const std::string sound = read_file(file);
  const TempDirectory fast("/dev/shm");
  options_.threads = 1;
  int read = 0;
  for (int round = 0; round < rounds; ++round) {
    std::string damaged = sound;
    if (random_() % 4 == 0) damaged.resize(1 + random_() % sound.size());
    for (std::uint64_t left = random_() % 4; left > 0; --left) {
      // Headers come first, and extremes find the most.
      const std::size_t at =
          random_() %
          (random_() % 2 == 0 ? damaged.size() : std::min<std::size_t>(damaged.size(), 200));
      damaged[at] = static_cast<char>(random_() % 3 == 0 ? random_() % 2 - 1 : random_());
    }
    write_file(file, damaged);
    options_.cache = fast / std::to_string(round);
    options_.on_error = round % 2 == 0 ? OnError::fail : OnError::skip;
    try {
      read += records_of(dataset.empty() ? file : dataset).empty() ? 0 : 1;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr(data_.string())) << "round " << round;
    }
  }
  EXPECT_GT(read, 0);
  options_ = stated;
}

}  // namespace forebay::test
