#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

class Resume : public EngineTest {
 protected:
  Resume() {
    write(random_datums(333, 2500));
    options_.cache = fast_ / "cache";
    options_.batch_size = 12;
    options_.dram = kMiB;
  }

  // Up to `count` batches, before epoch 3, without their padding.
  Batches take(Loader& loader, std::size_t count = SIZE_MAX) const {
    Batches batches;
    for (std::uint64_t number = loader.next_epoch(); number < 3; ++number) {
      for (Epoch epoch = loader.epoch(number); batches.size() < count;) {
        const std::optional<Batch> batch = epoch.next();
        if (!batch) break;
        expect_true_bytes(*batch);
        const auto ids = batch->ids().first(batch->size() - batch->padding());
        batches.emplace_back(ids.begin(), ids.end());
      }
      if (batches.size() == count) break;
    }
    return batches;
  }

  std::string state_after(std::size_t batches) const {
    Loader loader(dataset_, options_);
    take(loader, batches);
    return loader.state();
  }

  template <class Failure = OptionError>
  std::string refusal_of(const std::string& state) const {
    return message_of<Failure>([&] { Loader(dataset_, options_, state); });
  }

  TempDirectory fast_{"/dev/shm"};
};

TEST_F(Resume, GivesTheBatchesOfAnUnbrokenRunWhateverTheBudgetsAndRanks) {
  std::mt19937_64 random(0);
  for (int round = 0; round < 20; ++round) {
    options_.order = static_cast<Order>(round % 5);
    options_.seed = random();
    options_.repeat = static_cast<std::uint32_t>(1 + random() % 2);
    options_.drop_last = random() % 2 == 0;
    options_.lanes = round < 5 ? 1 : 4;
    Loader unbroken(dataset_, options_);
    Batches expected = take(unbroken);
    const std::size_t done = round % 6 == 0 ? expected.size() / 3 : random() % expected.size();
    expected.erase(expected.begin(), expected.begin() + static_cast<std::ptrdiff_t>(done));
    const std::string state = state_after(done);

    Options other{.world_size = round < 5 ? 1 : 1U << random() % 3,
                  .cache = fast_ / "other",
                  .cache_size = 600 * kKiB + random() % kMiB,
                  .dram = 3 * kMiB,
                  .strategy = round % 3 == 0 ? Strategy::none : Strategy::automatic,
                  .raw = true};
    Batches resumed(expected.size());
    for (std::uint32_t rank = 0; rank < other.world_size; ++rank) {
      other.rank = rank;
      Loader loader(dataset_, other, state);
      EXPECT_EQ(loader.state(), state);
      const Batches own = take(loader);
      ASSERT_EQ(own.size(), expected.size()) << state;
      for (std::size_t i = 0; i < own.size(); ++i)
        resumed[i].insert(resumed[i].end(), own[i].begin(), own[i].end());
    }
    ASSERT_EQ(resumed, expected) << state;
  }
}

TEST_F(Resume, ReadsNothingThatItHasPassed) {
  options_.strategy = Strategy::none;
  options_.block_size = 16 * kKiB;
  options_.sub_dataset_size = 64 * kKiB;
  Loader loader(dataset_, options_, state_after(25));
  EXPECT_EQ(take(loader, 3).size(), 3);
  EXPECT_LT(loader.stats().disk_bytes, fs::file_size(data_file_) / 5);
}

TEST_F(Resume, StartsAnyOtherEpochFromItsFirstBatch) {
  Loader loader(dataset_, options_, state_after(5));
  std::ignore = loader.epoch(1);
  EXPECT_EQ(take(loader).size(), 2 * loader.batches_per_epoch());
}

TEST_F(Resume, FollowsACopyButRefusesAnotherDatasetOfTheSameShape) {
  const std::string state = state_after(5);
  fs::copy(dataset_, directory_ / "copy");
  EXPECT_EQ(Loader(directory_ / "copy", options_, state).state(), state);
  write(random_datums(333, 2500, 1));
  EXPECT_THAT(refusal_of<DataError>(state),
              HasSubstr("is of another dataset, with 333 records too"));
}

TEST_F(Resume, RefusesOptionsThatWouldChangeTheOrder) {
  options_.seed = 3;
  options_.rare_size = "1M";  // Of no use to this order, and so no reason to refuse.
  const std::string state = state_after(5);
  options_.seed = 4;
  EXPECT_THAT(refusal_of(state),
              HasSubstr("seed: it is '4', but the resume state was saved with '3'"));
  options_.seed = 3;
  options_.batch_size = 6;
  EXPECT_THAT(refusal_of(state), HasSubstr("a global batch of 12"));
  options_.rank = 0;
  options_.world_size = 2;
  EXPECT_THAT(refusal_of(state), HasSubstr("2 ranks cannot share 1 lanes"));
}

TEST_F(Resume, TakesOnlyASubDatasetSizeThatMakesTheSavedCut) {
  options_.block_size = "16K";
  options_.sub_dataset_size = "70K";
  const std::string state = state_after(5);
  EXPECT_THAT(state, HasSubstr(R"("sub-dataset-size":65536)"));
  EXPECT_EQ(Loader(dataset_, options_, state).state(), state);
  options_.sub_dataset_size = "80K";
  EXPECT_THAT(
      refusal_of(state),
      HasSubstr("sub-dataset-size: it is '81920', but the resume state was saved with '65536'"));
}

TEST_F(Resume, RefusesOrTakesAnyDamagedState) {
  const std::string state = state_after(5);
  EXPECT_THAT(refusal_of(R"({"version": 3})"), HasSubstr("has version 3"));
  EXPECT_THAT(refusal_of(state.substr(0, 40)), HasSubstr("stops being JSON"));
  EXPECT_THAT(refusal_of(std::string(100'000, '[')), HasSubstr("nested"));
  std::mt19937_64 random(0);
  for (int round = 0; round < 200; ++round) {
    std::string damaged = state;
    damaged[random() % state.size()] = "0159-e\"[,"[random() % 9];
    try {
      Loader loader(dataset_, options_, damaged);
      take(loader, 1);
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr(";")) << damaged;
    }
  }
}

// Users hold such states. The first ids pin each order, and the dataset's fingerprint pins itself.
TEST_F(Resume, Version1GoesOnAsItAlwaysHas) {
  const fs::path table = directory_ / "a.csv";
  std::string rows = "label,x\n";
  for (int row = 0; row < 5000; ++row)
    rows += std::to_string(row % 50 == 0 ? 2 : row % 2) + "," + std::to_string(row) + "\n";
  write_file(table, rows);
  const auto next_ids = [&](const std::string& dataset, const std::string& order) {
    Loader loader(
        table, {.cache = options_.cache},
        R"({"version":1,"dataset":")" + dataset +
            R"(","records":5000,"epoch":4,"batches":70,"global-batch-size":6,"order":")" + order +
            R"(","seed":"9","repeat":1,"drop-last":false,"lanes":2,"block-size":4096,"sub-dataset-size":6827,"rare-size":40960,"class-weights":""})");
    const Batch batch = loader.epoch(loader.next_epoch()).next().value();
    return Ids(batch.ids().begin(), batch.ids().end());
  };
  EXPECT_THAT(next_ids("30c463cdf5dd92d1", "sub-dataset"),
              ElementsAre(2938, 2990, 3058, 2365, 2161, 2341));
  EXPECT_THAT(next_ids("30c463cdf5dd92d1", "stored"), ElementsAre(210, 211, 212, 909, 910, 911));
  EXPECT_THAT(next_ids("aa4f46fb92d3bd9b", "balanced"),
              ElementsAre(2068, 1350, 4507, 850, 3841, 828));
}

}  // namespace
}  // namespace forebay::test
