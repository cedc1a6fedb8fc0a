#include "forebay/forebay.h"
#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

class CApiTest : public EngineTest {
 protected:
  CApiTest() {
    forebay_options_create(&c_options_);
    set("cache", options_.cache.c_str());
    set("batch-size", "4");
  }
  ~CApiTest() override {
    forebay_loader_destroy(loader_);
    forebay_options_destroy(c_options_);
  }

  void set(const char* name, const char* value) {
    ASSERT_EQ(forebay_options_set(c_options_, name, value), FOREBAY_OK);
  }
  forebay_status create() { return forebay_loader_create(dataset_.c_str(), c_options_, &loader_); }

  static std::string bytes_of(const forebay_tensor& tensor) {
    return {static_cast<const char*>(tensor.data), tensor.size_bytes};
  }
  static std::vector<std::int64_t> shape_of(const forebay_tensor& tensor) {
    return {tensor.shape, tensor.shape + tensor.dimensions};
  }

  forebay_options* c_options_ = nullptr;
  forebay_loader* loader_ = nullptr;
  forebay_batch* batch_ = nullptr;
  forebay_tensor tensor_{};
};

TEST_F(CApiTest, AnEpochGivesEachRecordOnce) {
  write(random_datums(10, 50));
  set("raw", "true");
  ASSERT_EQ(create(), FOREBAY_OK);
  EXPECT_EQ(forebay_loader_records(loader_), 10);
  EXPECT_EQ(forebay_loader_batches_per_epoch(loader_), 3);

  Batches batches;
  ASSERT_EQ(forebay_loader_start_epoch(loader_, 3, nullptr), FOREBAY_OK);
  while (forebay_loader_next(loader_, &batch_) == FOREBAY_OK && batch_ != nullptr) {
    const Ids& ids = batches.emplace_back(forebay_batch_ids(batch_),
                                          forebay_batch_ids(batch_) + forebay_batch_size(batch_));
    for (std::size_t i = 0; i < ids.size(); ++i) {
      ASSERT_EQ(forebay_batch_record(batch_, "data", i, &tensor_), FOREBAY_OK);
      EXPECT_EQ(bytes_of(tensor_), truth_[ids[i]]);
    }
    forebay_batch_destroy(batch_);
  }
  expect_each_record(batches, 1);

  forebay_epoch_stats stats{};
  forebay_loader_stats(loader_, &stats, sizeof stats.records);  // As a program built earlier might.
  EXPECT_EQ(std::pair(stats.records, stats.bytes),
            (std::pair<std::uint64_t, std::uint64_t>(10, 0)));
  EXPECT_THAT(forebay_loader_note(loader_, 0), HasSubstr("no "));
  EXPECT_EQ(forebay_loader_note(loader_, 99), nullptr);
}

TEST_F(CApiTest, ABatchDescribesItsFieldsAndOutlivesItsLoader) {
  write({make_datum({1, 1, 2}, "ab", 7), make_datum({1, 3, 1}, "cde", 8)});
  set("order", "stored");
  ASSERT_EQ(create(), FOREBAY_OK);
  forebay_loader_start_epoch(loader_, 0, nullptr);
  ASSERT_EQ(forebay_loader_next(loader_, &batch_), FOREBAY_OK);
  forebay_loader_destroy(std::exchange(loader_, nullptr));

  EXPECT_STREQ(forebay_batch_field_name(batch_, 1), "label");
  EXPECT_EQ(forebay_batch_field_name(batch_, 2), nullptr);
  forebay_batch_field(batch_, "label", &tensor_);
  EXPECT_EQ(
      std::tuple(tensor_.type, tensor_.offsets, static_cast<const std::int64_t*>(tensor_.data)[1]),
      std::tuple(FOREBAY_INT64, nullptr, 8));
  forebay_batch_field(batch_, "data", &tensor_);
  EXPECT_EQ(bytes_of(tensor_), "abcde");
  EXPECT_THAT(Ids(tensor_.offsets, tensor_.offsets + 3), ElementsAre(0, 2, 5));
  forebay_batch_record(batch_, "data", 1, &tensor_);
  EXPECT_THAT(shape_of(tensor_), ElementsAre(1, 3, 1));

  EXPECT_EQ(forebay_batch_record(batch_, "data", 2, &tensor_), FOREBAY_ERROR);
  EXPECT_EQ(forebay_batch_field(batch_, "labels", &tensor_), FOREBAY_ERROR);
  EXPECT_THAT(forebay_error_message(), HasSubstr("no field 'labels'"));
  forebay_batch_destroy(batch_);
}

TEST_F(CApiTest, EachKindOfFailureHasItsStatus) {
  EXPECT_EQ(forebay_options_set(c_options_, "dram", "lots"), FOREBAY_OPTION_ERROR);
  EXPECT_EQ(create(), FOREBAY_DATA_ERROR);
  EXPECT_THAT(forebay_error_message(), HasSubstr(dataset_.string()));
  write(random_datums(1, 1));
  set("device", "cuda:999");
  EXPECT_EQ(create(), FOREBAY_DEVICE_ERROR);
  set("device", "cpu");
  ASSERT_EQ(create(), FOREBAY_OK);
  EXPECT_EQ(forebay_loader_next(loader_, &batch_), FOREBAY_ERROR);
}

TEST_F(CApiTest, ResumesFromItsStateAndMarksPadding) {
  write(random_datums(5, 10));
  for (const auto& [name, value] :
       std::map<const char*, const char*>{{"batch_size", "1"}, {"rank", "1"}, {"world_size", "2"}})
    set(name, value);
  ASSERT_EQ(create(), FOREBAY_OK);
  forebay_loader_start_epoch(loader_, 7, nullptr);
  for (int batch = 0; batch < 2; ++batch) {
    ASSERT_EQ(forebay_loader_next(loader_, &batch_), FOREBAY_OK);
    EXPECT_EQ(forebay_batch_padding(batch_), 0);
    forebay_batch_destroy(batch_);
  }
  const char* state = nullptr;
  ASSERT_EQ(forebay_loader_state(loader_, &state), FOREBAY_OK);
  forebay_loader* resumed = nullptr;
  ASSERT_EQ(forebay_loader_resume(dataset_.c_str(), c_options_, state, &resumed), FOREBAY_OK);
  forebay_loader_destroy(std::exchange(loader_, resumed));
  forebay_loader_start_epoch(loader_, forebay_loader_next_epoch(loader_), nullptr);
  ASSERT_EQ(forebay_loader_next(loader_, &batch_), FOREBAY_OK);
  EXPECT_EQ(forebay_batch_padding(batch_), 1);
  EXPECT_EQ(forebay_loader_next_epoch(loader_), 8);
  forebay_batch_destroy(batch_);
}

}  // namespace
}  // namespace forebay::test
