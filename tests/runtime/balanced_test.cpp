#include <cmath>
#include <set>

#include "runtime/job/open_dataset.hpp"
#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"
#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

// The long-tail set in small: 52 classes of 10 to 1,800 records, a page each.
class Balanced : public EngineTest {
 protected:
  enum class Lying { sorted, shuffled };

  Balanced() {
    options_.cache = fast_ / "cache";
    options_.order = Order::balanced;
    options_.batch_size = 32;
    options_.block_size = 340 * kKiB;
    options_.sub_dataset_size = 12 * 340 * kKiB;
    options_.rare_size = 17 * kMiB;
  }

  void write_classes(const std::vector<int>& sizes, Lying lying, int record_bytes = 4000) {
    labels_.clear();
    for (std::size_t label = 0; label < sizes.size(); ++label)
      labels_.insert(labels_.end(), sizes[label], static_cast<int>(label));
    if (lying == Lying::shuffled) std::shuffle(labels_.begin(), labels_.end(), random_);
    std::vector<std::string> values;
    values.reserve(labels_.size());
    for (const int label : labels_)
      values.push_back(make_datum(
          {1, 1, record_bytes},
          std::to_string(values.size()).append(record_bytes, ' ').substr(0, record_bytes), label));
    write(values);
    sizes_ = sizes;
  }
  void write_long_tail(Lying lying, int fewer = 1) {
    std::vector<int> sizes(52);
    for (int label = 0; label < 52; ++label)
      sizes[label] = static_cast<int>(std::ceil(10 * std::pow(180, label / 51.0) / fewer));
    write_classes(sizes, lying);
  }

  // From the order alone, which is quicker.
  static Ids drawn_in(const Job& job, std::uint64_t epoch) {
    std::vector<Draw> draws(job.order.shape().draws);
    job.order.ordering().epoch(epoch)->draw(0, draws);
    Ids ids;
    for (const Draw& draw : draws) ids.push_back(draw.id);
    return ids;
  }
  std::unique_ptr<Job> job() {
    return std::make_unique<Job>(opener_for(dataset_), options_, platform(), Job::Purpose::plan);
  }

  [[nodiscard]] std::vector<int> class_counts(std::span<const std::uint64_t> ids) const {
    std::vector<int> counts(sizes_.size());
    for (const std::uint64_t id : ids) ++counts[labels_[id]];
    return counts;
  }
  [[nodiscard]] int spread_in(std::span<const std::uint64_t> ids) const {
    const auto [least, most] = std::ranges::minmax(class_counts(ids));
    return most - least;
  }

  TempDirectory fast_{"/dev/shm"};
  std::mt19937_64 random_{0};
  std::vector<int> labels_;
  std::vector<int> sizes_;
};

TEST_F(Balanced, IsFairToClassesAndRecordsAndShowsMoreOfThemThanChance) {
  for (const Lying lying : {Lying::sorted, Lying::shuffled}) {
    write_long_tail(lying);
    const std::unique_ptr<Job> planned = job();
    double by_chance = 0;
    for (const int size : sizes_)
      by_chance += size * (1 - std::pow(1 - 1.0 / size, static_cast<double>(labels_.size()) / 52));

    Ids all;
    std::vector<int> times(labels_.size());
    for (std::uint64_t epoch = 0; epoch < 21; ++epoch) {
      const Ids ids = drawn_in(*planned, epoch);
      ASSERT_EQ(ids.size(), labels_.size());
      EXPECT_GE(std::set(ids.begin(), ids.end()).size(), by_chance) << epoch;
      all.insert(all.end(), ids.begin(), ids.end());
      for (const std::uint64_t id : ids) ++times[id];
      if (epoch != 9) continue;
      EXPECT_GT(std::ranges::min(times), 0);
    }
    // Wherever a program's own batches start, and however large they are.
    for (std::size_t first = 0, size = 1; first + size <= all.size();
         first += size, size = 1 + random_() % 3000)
      ASSERT_LE(spread_in(std::span(all).subspan(first, size)), 1) << first;
    // Independent draws would stray by up to 10 for the largest class, and 80 for the smallest.
    const std::vector<int> totals = class_counts(all);
    for (std::size_t id = 0; id < times.size(); ++id)
      ASSERT_NEAR(times[id], static_cast<double>(totals[labels_[id]]) / sizes_[labels_[id]], 3.5)
          << "class " << labels_[id];
  }
}

TEST_F(Balanced, ReadsUnderHalfOfTheDataWithAQuarterCachedAndScansOnce) {
  options_.strategy = Strategy::fixed;
  for (const Lying lying : {Lying::sorted, Lying::shuffled}) {
    write_long_tail(lying, 3);
    const std::uint64_t size = fs::file_size(data_file_);
    options_.cache_size = size / 4;
    options_.rare_size = size * 9 / 40;
    run_epoch(*open(), 0);
    const std::unique_ptr<Engine> engine = open();
    EXPECT_EQ(engine->job().dataset.scanned_bytes(), 0);
    EXPECT_EQ(flatten(run_epoch(*engine, 61)), drawn_in(*job(), 61));
    EXPECT_LT(engine->stats().disk_bytes, size * 45 / 100);
    EXPECT_LT(engine->stats().single_reads, 10);
  }
}

TEST_F(Balanced, GathersNothingThatOnlyTheCacheWouldPayFor) {
  write_classes(std::vector(5, 400), Lying::shuffled);
  const std::unique_ptr<Job> planned = job();
  EXPECT_EQ(planned->order.layout().blocks().size(), planned->order.layout().file_blocks().size());
}

TEST_F(Balanced, KeepsItsPromisesForAnyClassesAndOptions) {
  for (int round = 0; round < 30; ++round) {
    std::vector<int> sizes(1 + random_() % 9);
    for (int& size : sizes) size = 1 + static_cast<int>(random_() % (1U << random_() % 10));
    write_classes(sizes, static_cast<Lying>(round % 2), round % 3 == 0 ? 100 : 2500);
    options_.block_size = kPageBytes << random_() % 4;
    options_.sub_dataset_size = options_.block_size->bytes * (1 + random_() % 30);
    options_.rare_size = random_() % (1U << random_() % 21);
    options_.repeat = static_cast<std::uint32_t>(1 + random_() % 2);
    options_.lanes = round % 4 < 2 ? 1 : 3;
    const auto global_batch = static_cast<std::uint32_t>(3 * (1 + random_() % 8));
    const std::uint64_t epoch = random_() % 70;

    options_.strategy = Strategy::automatic;
    const Batches alone = run_ranks(1, global_batch, epoch);
    ASSERT_EQ(flatten(alone).size(), labels_.size() * options_.repeat) << round;
    for (const Ids& batch : alone) {
      const bool may_be_cut = options_.lanes > 1U && batch.size() < global_batch;
      ASSERT_TRUE(may_be_cut || spread_in(batch) <= 1) << round;
    }
    options_.strategy = round % 2 == 0 ? Strategy::none : Strategy::sliding;
    ASSERT_EQ(run_ranks(options_.lanes.value(), global_batch, epoch), alone) << round;
  }
}

TEST_F(Balanced, GoesThroughManyClassesInTurnOnAnyLanes) {
  write_classes(std::vector(200, 4), Lying::shuffled, 100);
  for (const std::uint32_t lanes : {1, 2, 8}) {
    options_.lanes = lanes;
    const Ids ids = drawn_in(*job(), 1);
    for (std::size_t batches = 1; batches < 20; ++batches)
      ASSERT_LE(spread_in(std::span(ids).subspan(64, 32 * batches)), 1) << lanes;
  }
}

TEST_F(Balanced, GivesRanksRecordsOfTheirOwn) {
  write_long_tail(Lying::shuffled, 2);
  options_.world_size = 4;
  std::set<std::uint64_t> all;
  std::size_t sum = 0;
  for (std::uint32_t rank = 0; rank < 4; ++rank) {
    options_.rank = rank;
    const Ids ids = drawn_in(*job(), 2);
    EXPECT_LE(spread_in(std::span(ids).first(32)), 1);
    sum += std::set(ids.begin(), ids.end()).size();
    all.insert(ids.begin(), ids.end());
  }
  EXPECT_EQ(all.size(), sum);
}

TEST_F(Balanced, DrawsClassesByTheirWeights) {
  write_classes({5, 95, 300, 600}, Lying::shuffled, 100);
  for (const char* weights : {"1,4,0,5", "1:4, 3:5,2:0", "0.01,0.04,0,0.05"}) {
    options_.class_weights = weights;
    const Ids ids = drawn_in(*job(), 0);
    EXPECT_THAT(class_counts(ids), ElementsAre(100, 400, 0, 500)) << weights;
    EXPECT_NEAR(class_counts(std::span(ids).subspan(77, 50))[1], 20, 1);
  }
  for (const auto& [weights, message] :
       std::map<std::string, std::string>{{"1,2", "it has 2 weights, but the data has 4 classes"},
                                          {"7:1", "no record has the label 7"},
                                          {"1:1,1:2", "twice"},
                                          {"0,0,0,0", "all are 0"},
                                          {"1,-1", "'-1' does not fit"},
                                          {"1,2:1", "does not fit"},
                                          {"nan", "does not fit"}}) {
    options_.class_weights = weights;
    EXPECT_THAT(message_of<OptionError>([&] { job(); }), HasSubstr(message));
  }
}

class BalancedFormats : public FormatTest {
 protected:
  BalancedFormats() {
    options_.order = Order::balanced;
    options_.batch_size = 10;
  }

  // How many of an epoch's draws are of record 0.
  std::ptrdiff_t draws_of_first(const fs::path& dataset) {
    const std::unique_ptr<Engine> engine = open(dataset);
    return std::ranges::count(engine->next(engine->start_epoch(0)).value().ids(), 0);
  }
};

TEST_F(BalancedFormats, FindTheLabelInEach) {
  std::map<std::string, std::string> files{{"a.csv", "label,x\n"}};
  std::vector<float> labels;
  for (int id = 0; id < 10; ++id) {
    const int label = id == 0 ? 3 : 7;
    const std::string key = std::to_string(id);
    labels.push_back(static_cast<float>(label));
    const std::string real = stored<float>({labels.back()});
    files["a.csv"] += (id == 0 ? "cat," : "dog,") + key + "\n";
    files["a.tar"] +=
        tar_member(key + ".cls", std::to_string(label)) + tar_member(key + ".txt", key);
    files["a.rec"] +=
        recordio_record(std::string(4, '\0').append(real).append(16, '\0').append(key));
    files["a.pb"] += recordio_record(map_entry(2, "values", field(2, field(1, real))));
    files["a.tfrecord"] += tfrecord(field(
        1, map_entry(1, "label", field(3, field(1, std::string(1, static_cast<char>(label)))))));
    const fs::path image = fs::path("folders") / std::to_string(label) / (key + ".jpg");
    put(image, key);
    files["list.txt"] += image.string() + " " + std::to_string(label) + "\n";
  }
  files["a.tar"] += kTarEnd;
  files["a.npy"] = npy("[('y', '<f4')]", "(10,)", stored(labels));
  for (const auto& [name, content] : files)
    EXPECT_EQ(draws_of_first(put(name, content)), 5) << name;
  EXPECT_EQ(draws_of_first(data_ / "folders"), 5);
}

TEST_F(BalancedFormats, NameALabelThatIsNoClassOrSkipIt) {
  EXPECT_THAT(error_of(put("a", tfrecord("text"))), HasSubstr("balanced needs a label"));
  const fs::path table = put("a.csv", "label,x\n0.5,1\n1,2\n2,3\n2,4\n");
  EXPECT_THAT(error_of(table), HasSubstr("a.csv: record 0 at offset 8: its label is 0.5"));
  options_.on_error = OnError::skip;
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(draws_of_first(table), 0);
    EXPECT_THAT(notes_->warnings(), Contains(HasSubstr("1 of the records have no class")));
  }
}

TEST_F(BalancedFormats, KeepTheirClassesAsVersion1AndMendThem) {
  const fs::path table = put("a.csv", "label,x\n9,1\n-2,2\n9,3\n");
  const std::uint64_t key = open(table)->job().dataset.key();
  const fs::path file = files_under(options_.cache, ".classes").at(0);
  const std::string content = read_file(file);
  EXPECT_EQ(content.substr(0, 40), "FBYCLASS" + stored<std::uint64_t>({1, key, 2, 3}));
  EXPECT_EQ(content.substr(48, 44),
            stored<std::int64_t>({-2, 1, 9, 3}) + stored<std::uint32_t>({1, 0, 2}));
  flip_bit(file, 80);
  open(table);
  EXPECT_THAT(notes_->warnings(), Contains(HasSubstr(".classes is damaged")));
  EXPECT_EQ(read_file(file), content);
}

}  // namespace
}  // namespace forebay::test
