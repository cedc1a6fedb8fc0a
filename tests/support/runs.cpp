#include "tests/support/runs.hpp"

namespace forebay::test {

Ids flatten(const Batches& batches) {
  Ids ids;
  for (const Ids& batch : batches) ids.insert(ids.end(), batch.begin(), batch.end());
  return ids;
}

EngineTest::EngineTest() {
  options_.cache = directory_ / "cache";
  options_.raw = true;
}

void EngineTest::write(const std::vector<std::string>& values) {
  fs::remove_all(dataset_);
  write_lmdb(dataset_, values);
  learn_truth();
}

Platform EngineTest::platform() {
  notes_ = std::make_shared<QuietNotes>();
  Platform platform = choose_platform(options_, notes_);
  platform.io.use_page_cache = false;
  return platform;
}

std::unique_ptr<Engine> EngineTest::open(const Platform& platform) const {
  return std::make_unique<Engine>(dataset_, options_, platform);
}

Batches EngineTest::run_epoch(Engine& engine, std::uint64_t number) const {
  Batches batches;
  const std::uint64_t ticket = engine.start_epoch(number);
  while (const std::optional<Batch> batch = engine.next(ticket)) {
    expect_true_bytes(*batch);
    batches.emplace_back(batch->ids().begin(),
                         batch->ids().end() - static_cast<std::ptrdiff_t>(batch->padding()));
  }
  return batches;
}

Batches EngineTest::run_ranks(std::uint32_t ranks, std::uint32_t global_batch,
                              std::uint64_t epoch) {
  Batches all;
  options_.world_size = ranks;
  options_.batch_size = global_batch / ranks;
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    options_.rank = rank;
    const Batches own = run_epoch(*open(), epoch);
    if (rank == 0) all.resize(own.size());
    EXPECT_EQ(own.size(), all.size()) << "rank " << rank;
    for (std::size_t i = 0; i < std::min(all.size(), own.size()); ++i)
      all[i].insert(all[i].end(), own[i].begin(), own[i].end());
  }
  return all;
}

void EngineTest::expect_true_bytes(const Batch& batch) const {
  for (std::size_t i = 0; i < batch.size(); ++i) {
    ASSERT_TRUE(as_string(batch["data"].record(i)) == truth_.at(batch.ids()[i]))
        << "record " << batch.ids()[i];
  }
}

void EngineTest::expect_each_record(const Batches& batches, std::size_t times) const {
  std::vector<std::size_t> counts(truth_.size());
  for (const std::uint64_t id : flatten(batches)) ++counts.at(id);
  EXPECT_THAT(counts, ::testing::Each(times));
}

}  // namespace forebay::test
