#pragma once

#include <map>
#include <thread>

#include "emulation/emulated_gpu.hpp"
#include "emulation/emulated_nvram.hpp"
#include "emulation/faulty_queue.hpp"
#include "emulation/paced_queue.hpp"
#include "runtime/engine.hpp"
#include "tests/faults/random_dataset.hpp"

namespace forebay::test {

// The ids of each batch, by epoch.
using ExpectedEpochs = std::map<std::uint64_t, std::vector<std::vector<std::uint64_t>>>;
inline constexpr std::uint64_t kSimulatedEpochs = 3;

// A real engine over a faulty disk, with random budgets, and a trainer that checks every batch.
class SimulatedJob {
 public:
  // `options` have the order, the rank and the cache directory.
  SimulatedJob(const RandomDataset& dataset, Options options, const ExpectedEpochs& expected,
               std::uint64_t seed)
      : dataset_(dataset), options_(std::move(options)), expected_(expected), dice_(seed) {
    options_.strategy = dice_.pick({Strategy::automatic, Strategy::automatic, Strategy::fixed,
                                    Strategy::fixed, Strategy::sliding, Strategy::none});
    options_.cache_size = dice_.between(200 * kKiB, 12 * kMiB);
    options_.dram = dice_.between(256 * kKiB, 8 * kMiB);
    options_.threads = 1 + static_cast<std::uint32_t>(dice_.below(4));
    options_.tier = dice_.pick({"file", "emulated:power-cut=1T", "emulated:cxl:power-cut=1T"});
    faults_ = {.short_chance = dice_.pick({0.0, 0.1, 0.5}),
               .failure_chance = dice_.pick({0.0, 0.03}),
               .late_chance = dice_.pick({0.0, 0.2}),
               .longest_delay = std::chrono::microseconds(300)};
    if (dice_.one_in(8)) faults_.bad_offset = dice_.between(1, 2 * kMiB);
    if (dice_.one_in(4)) gpu_ = std::make_shared<EmulatedGpu>(some_delay());
  }

  // Until its epochs end, or it chooses to leave, or a lasting error stops it.
  void run(const std::optional<ResumeState>& resumed) try {
    open(resumed);
    stream_ = gpu_ ? gpu_->create_stream() : nullptr;
    std::uint64_t batches_left = dice_.one_in(2) ? dice_.between(1, 200) : Schedule::kEndless;
    for (std::uint64_t epoch = resumed ? resumed->point.epoch : dice_.below(kSimulatedEpochs);
         epoch < kSimulatedEpochs && batches_left > 0; epoch += dice_.one_in(5) ? 2 : 1)
      train(epoch, batches_left);
  } catch (const DataError& error) {
    EXPECT_TRUE(faults_.bad_offset) << error.what();
    EXPECT_THAT(error.what(),
                AllOf(HasSubstr(dataset_.path()), HasSubstr("cannot read at offset")));
  }

  // Null unless it has opened.
  [[nodiscard]] const Engine* engine() const { return engine_.get(); }
  [[nodiscard]] EmulatedNvram* nvram() const { return nvram_.get(); }
  [[nodiscard]] std::uint64_t cache_bytes() const { return options_.cache_size.value_or(0).bytes; }
  [[nodiscard]] std::vector<std::string> warnings() const { return notes_->warnings(); }

  // Returns the number of batches that it checked.
  std::uint64_t close() {
    engine_.reset();
    for (const Batch& batch : kept_) check(batch);
    kept_.clear();
    if (gpu_) gpu_->finish(stream_);
    EXPECT_EQ(wrong_records_, 0);
    return batches_;
  }

 private:
  std::chrono::microseconds some_delay() { return std::chrono::microseconds(dice_.pick({0, 150})); }

  [[nodiscard]] Platform faulty_platform() {
    Platform platform = choose_platform(options_, notes_);
    nvram_ = std::dynamic_pointer_cast<EmulatedNvram>(platform.medium);
    platform.io.make_queue = [this, nvram = nvram_] {
      auto queue = bounce_paged_files(make_faulty_queue(faults_, queue_seed_++));
      return nvram ? pace_stores(std::move(queue), nvram) : std::move(queue);
    };
    platform.io.first_retry_delay = std::chrono::microseconds(10);
    return platform;
  }

  void open(const std::optional<ResumeState>& resumed) {
    // A budget may be refused, but only at the start. That leaves many close to the least.
    for (int tries = 0; !engine_; ++tries) {
      try {
        engine_ = std::make_unique<Engine>(dataset_.opener(), options_, faulty_platform(),
                                           Schedule::kEndless, resumed);
        engine_->deliver_to(gpu_);
      } catch (const OptionError&) {
        if (tries == 30) throw;
        options_.dram = options_.dram.bytes * 5 / 4;
        options_.cache_size = cache_bytes() * 5 / 4;
      }
    }
  }

  void train(std::uint64_t epoch, std::uint64_t& batches_left) {
    const std::uint64_t ticket = engine_->start_epoch(epoch, stream_);
    const auto& expected = expected_.at(epoch);
    for (std::uint64_t number = engine_->resume_point().batch; batches_left > 0; --batches_left) {
      std::optional<Batch> batch;
      if (!engine_->try_next(ticket, std::chrono::minutes(1), batch))
        throw std::runtime_error("the engine hangs");
      ASSERT_EQ(batch.has_value(), number < expected.size()) << "epoch " << epoch;
      if (!batch) return;
      ASSERT_TRUE(std::ranges::equal(batch->ids(), expected[number])) << "batch " << number;
      ++number;
      check(*batch);
      if (dice_.one_in(50)) kept_.push_back(std::move(*batch));
      if (dice_.one_in(40)) std::this_thread::sleep_for(some_delay());
    }
  }

  // On a GPU that is a kernel, for which the trainer does not wait.
  void check(const Batch& batch) {
    ++batches_;
    std::vector<std::pair<std::uint64_t, Bytes>> records;
    records.reserve(batch.size());
    const Tensor data = batch["data"];
    for (std::size_t i = 0; i < batch.size(); ++i)
      records.emplace_back(batch.ids()[i], data.record(i));
    const auto compare = [this, records] {
      for (const auto& [id, bytes] : records)
        wrong_records_ += as_text(bytes) == dataset_.records().at(id) ? 0 : 1;
    };
    if (!gpu_) return compare();
    gpu_->launch(stream_, [compare, delay = dice_.one_in(4) ? 4 * some_delay()
                                                            : std::chrono::microseconds()] {
      std::this_thread::sleep_for(delay);
      compare();
    });
  }

  const RandomDataset& dataset_;
  Options options_;
  const ExpectedEpochs& expected_;
  Dice dice_;
  ReadFaults faults_;
  std::atomic<std::uint64_t> queue_seed_ = dice_.any();
  std::atomic<std::uint64_t> wrong_records_ = 0;
  std::uint64_t batches_ = 0;
  std::shared_ptr<QuietNotes> notes_ = std::make_shared<QuietNotes>();
  std::shared_ptr<EmulatedGpu> gpu_;
  std::shared_ptr<EmulatedNvram> nvram_;
  Accelerator::Stream stream_ = nullptr;
  std::vector<Batch> kept_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace forebay::test
