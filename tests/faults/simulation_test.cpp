// Each seed is a dataset, an order and a cache, on which a few runs follow each other. Between and
// during them, whatever can go wrong does. SIMULATION_SEEDS=FIRST:END chooses the seeds.

#include <future>

#include "cache/resident_set.hpp"
#include "tests/faults/simulated_job.hpp"

namespace forebay::test {
namespace {

class Simulation {
 public:
  // Now and then on a disk, which checks alignment and pages the tier.
  explicit Simulation(std::uint64_t seed)
      : dice_(seed), directory_(dice_.one_in(12) ? "/var/tmp" : "/dev/shm") {
    options_.seed = dice_.any();
    options_.order =
        dice_.pick({Order::rolling, Order::rolling, Order::sub_dataset, Order::stored, Order::full,
                    dataset_.has_labels() ? Order::balanced : Order::sub_dataset});
    options_.repeat = kind_of(options_.order).streams_evenly && dice_.one_in(4) ? 2 : 1;
    options_.drop_last = dice_.one_in(4);
    options_.block_size = dice_.between(2, 48) * kPageBytes;
    options_.sub_dataset_size = dice_.between(1, 12) * options_.block_size.value_or(0).bytes;
    if (options_.order == Order::balanced) options_.rare_size = dice_.between(1, 100) * kPageBytes;
    const std::uint32_t ranks = dice_.pick({1U, 1U, 1U, 2U, 3U});
    const std::uint32_t lanes_each = dice_.one_in(5) ? 2 : 1;
    options_.world_size = ranks;
    options_.lanes = ranks * lanes_each;
    options_.batch_size = static_cast<std::uint32_t>(dice_.between(2, 64)) * lanes_each;
    options_.cache = directory_ / "cache";
    fs::create_directory(options_.cache);
    expected_.resize(ranks);
  }

  // Returns the number of batches checked.
  std::uint64_t run() {
    for (std::uint64_t runs = 2 + dice_.below(3); runs > 0 && !::testing::Test::HasFailure();
         --runs) {
      dice_.one_in(5) ? run_two_jobs() : run_one_job();
      if (dice_.one_in(4)) damage_cache();
      if (dice_.one_in(10)) rewrite_source();
    }
    return batches_;
  }

 private:
  // The order comes from a run with no cache, no faults and memory to spare.
  [[nodiscard]] ExpectedEpochs plain_run(Options options) const {
    options.strategy = Strategy::none;
    options.cache = directory_ / "plain";
    options.threads = 1;
    Engine engine(dataset_.opener(), options,
                  choose_platform(options, std::make_shared<QuietNotes>()), kSimulatedEpochs);
    ExpectedEpochs epochs;
    for (std::uint64_t epoch = 0; epoch < kSimulatedEpochs; ++epoch) {
      auto& batches = epochs[epoch];
      std::vector<std::uint32_t> draws(dataset_.records().size());
      for (const std::uint64_t ticket = engine.start_epoch(epoch);
           const auto batch = engine.next(ticket);) {
        batches.emplace_back(batch->ids().begin(), batch->ids().end());
        for (const std::uint64_t id : batch->ids().first(batch->size() - batch->padding()))
          ++draws.at(id);
      }
      EXPECT_TRUE(options.drop_last || !batches.empty()) << "epoch " << epoch << " has no batch";
      if (options.world_size == 1U && !options.drop_last && options.order != Order::balanced) {
        EXPECT_THAT(draws, ::testing::Each(options.repeat));
      }
    }
    return epochs;
  }

  std::unique_ptr<SimulatedJob> make_job() {
    const auto rank = static_cast<std::uint32_t>(dice_.below(expected_.size()));
    options_.rank = rank;
    if (expected_[rank].empty()) expected_[rank] = plain_run(options_);
    return std::make_unique<SimulatedJob>(dataset_, options_, expected_[rank], dice_.any());
  }

  void run_one_job() {
    const auto job = make_job();
    job->run(std::exchange(saved_, std::nullopt));
    if (job->engine() == nullptr) return finish(*job);
    if (dice_.one_in(2)) saved_.emplace(job->engine()->state());
    largest_limit_ = std::max(largest_limit_, job->cache_bytes());
    EXPECT_LE(bytes_under(options_.cache), largest_limit_);
    if (job->nvram() == nullptr || dice_.one_in(3)) return finish(*job);

    const ResidentFile& resident = job->engine()->job().resident_file;
    const fs::path file = job->engine()->job().context.cache()->path() / resident.name;
    const std::uint64_t key = resident.key();
    const std::uint64_t sealed = census_of(file, key, false).sealed;
    job->nvram()->cut_power();
    finish(*job);
    if (is_damaged_) return;
    const Census census = census_of(file, key, true);
    EXPECT_EQ(census.damaged, 0) << "a seal outlived its block";
    EXPECT_GE(census.sealed + 1, sealed) << "more was lost than the seal being flushed";
  }

  void run_two_jobs() {
    const std::array jobs{make_job(), make_job()};
    auto other = std::async(std::launch::async, [&] { jobs[0]->run(std::nullopt); });
    jobs[1]->run(std::nullopt);
    other.get();
    for (const auto& job : jobs) finish(*job);
  }

  void finish(SimulatedJob& job) {
    batches_ += job.close();
    largest_limit_ = std::max(largest_limit_, job.cache_bytes());
    if (is_damaged_) return;
    EXPECT_THAT(job.warnings(), Not(Contains(HasSubstr("damaged"))));
  }

  struct Census {
    std::uint64_t sealed = 0;
    std::uint64_t damaged = 0;
  };
  static Census census_of(const fs::path& file, std::uint64_t key, bool checks) {
    if (!fs::exists(file)) return {};
    const std::string content = read_file(file);
    const auto contents = resident::Contents::of(as_bytes(content), key);
    if (!contents) return {.damaged = 1};
    Census census{contents->blocks.size()};
    for (const resident::SealedBlock& block : contents->blocks)
      census.damaged += checks && !block.is_intact(key) ? 1 : 0;
    return census;
  }

  void damage_cache() {
    is_damaged_ = true;
    for (const fs::path& file : files_under(options_.cache)) {
      const std::uint64_t size = fs::file_size(file);
      if (size < 2 || dice_.one_in(2)) continue;
      if (dice_.one_in(4)) {
        dice_.one_in(2) ? fs::resize_file(file, dice_.below(size)) : void(fs::remove(file));
        continue;
      }
      for (std::uint64_t flips = dice_.between(1, 30); flips > 0; --flips)
        flip_bit(file, dice_.one_in(8) ? dice_.between(1, size) : dice_.below(size));
    }
  }

  void rewrite_source() {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));  // A tick of the files' clock.
    dataset_.write(dice_);
    saved_.reset();
  }

  Dice dice_;
  TempDirectory directory_;
  RandomDataset dataset_{directory_ / "data", dice_};
  Options options_ = dataset_.options();
  std::vector<ExpectedEpochs> expected_;  // By rank.
  std::optional<ResumeState> saved_;
  bool is_damaged_ = false;
  std::uint64_t largest_limit_ = 0;
  std::uint64_t batches_ = 0;
};

constexpr int kSimulationShares = 2;  // To run side by side.
class Simulated : public ::testing::TestWithParam<int> {};

TEST_P(Simulated, FaultsChangeNoBatch) {
  const char* const chosen = std::getenv("SIMULATION_SEEDS");
  const std::string seeds = chosen != nullptr ? chosen : "0:120";
  const std::uint64_t end = std::stoull(seeds.substr(seeds.find(':') + 1));
  const std::uint64_t first = std::stoull(seeds) + GetParam();
  ASSERT_LT(std::stoull(seeds), end) << "SIMULATION_SEEDS names no seed";
  if (first >= end) GTEST_SKIP() << "the other share has the only seed";
  std::uint64_t batches = 0;
  for (std::uint64_t seed = first; seed < end && !HasFailure(); seed += kSimulationShares) {
    // First, in case it crashes.
    fmt::print(stderr, "SIMULATION_SEEDS={}:{}\n", seed, seed + 1);
    batches += Simulation(seed).run();
  }
  fmt::print("{} batches were checked\n", batches);
  EXPECT_GT(batches, 0) << "no batch was delivered";
}

INSTANTIATE_TEST_SUITE_P(Seeds, Simulated, ::testing::Range(0, kSimulationShares));

}  // namespace
}  // namespace forebay::test
