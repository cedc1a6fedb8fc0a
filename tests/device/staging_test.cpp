#include <future>

#include "emulation/emulated_gpu.hpp"
#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

using namespace std::chrono_literals;

// The whole engine, feeding a GPU whose copies and kernels finish late.
class StagingTest : public EngineTest {
 protected:
  StagingTest() {
    write(random_datums(600, 9000));
    options_.batch_size = 8;
    options_.block_size = "64K";
    options_.dram = "2M";
  }

  std::unique_ptr<Engine> open_on(const std::shared_ptr<EmulatedGpu>& gpu) {
    std::unique_ptr<Engine> engine = open();
    engine->deliver_to(gpu);
    return engine;
  }

  // Queues a kernel that checks the batch, and waits for nothing.
  void launch_check(EmulatedGpu& gpu, Accelerator::Stream stream, const Batch& batch,
                    std::chrono::microseconds delay) {
    std::string expected;
    for (const std::uint64_t id : batch.ids()) expected += truth_[id];
    const std::span data(static_cast<const std::byte*>(batch["data"].data()),
                         batch["data"].size_bytes());
    gpu.launch(stream, [this, expected, data, delay, records = batch.size()] {
      std::this_thread::sleep_for(delay);
      if (as_string(data) == expected) right_records_ += records;
    });
  }

  void train(Engine& engine, EmulatedGpu& gpu, std::chrono::microseconds kernel_time) {
    Accelerator::Stream stream = gpu.create_stream();
    const std::uint64_t ticket = engine.start_epoch(0, stream);
    while (const auto batch = engine.next(ticket)) launch_check(gpu, stream, *batch, kernel_time);
    gpu.finish(stream);
  }

  std::atomic<std::size_t> right_records_ = 0;
};

TEST_F(StagingTest, KernelsWaitForSlowCopiesAndSoDoesRefilling) {
  const auto gpu = std::make_shared<EmulatedGpu>(2ms);
  train(*open_on(gpu), *gpu, 0ms);
  EXPECT_EQ(right_records_, 600);
}

TEST_F(StagingTest, CopiesWaitForSlowKernels) {
  const auto gpu = std::make_shared<EmulatedGpu>(0ms);
  train(*open_on(gpu), *gpu, 2ms);
  EXPECT_EQ(right_records_, 600);
}

TEST_F(StagingTest, ABatchWaitsForEveryStreamThatUsesIt) {
  for (const auto copy_time : {0ms, 2ms}) {
    const auto gpu = std::make_shared<EmulatedGpu>(copy_time);
    const std::array streams{gpu->create_stream(), gpu->create_stream()};
    const auto engine = open_on(gpu);
    const std::uint64_t ticket = engine->start_epoch(0);
    while (const auto batch = engine->next(ticket)) {
      for (Accelerator::Stream stream : streams) batch->use_on(stream);
      launch_check(*gpu, streams[batch->ids()[0] % 2], *batch, 2ms - copy_time);
    }
    for (Accelerator::Stream stream : streams) gpu->finish(stream);
    EXPECT_EQ(right_records_.exchange(0), 600);
  }
}

TEST_F(StagingTest, WaitingForTheGpuProtectsAStreamThatWasNeverNamed) {
  const auto gpu = std::make_shared<EmulatedGpu>(0ms);
  Accelerator::Stream named = gpu->create_stream();
  Accelerator::Stream hidden = gpu->create_stream();
  const auto engine = open_on(gpu);
  const std::uint64_t ticket = engine->start_epoch(0, named);
  while (const auto batch = engine->next(ticket)) {
    gpu->finish(named);
    launch_check(*gpu, hidden, *batch, 2ms);
    batch->wait_for_gpu();
  }
  EXPECT_EQ(right_records_, 600);
}

TEST_F(StagingTest, TheTrainersThreadDoesNotWaitForTheGpu) {
  const auto gpu = std::make_shared<EmulatedGpu>(0ms);
  std::promise<void> go;
  gpu->launch(gpu->copy_stream(), [gone = go.get_future().share()] { gone.wait(); });
  const auto engine = open_on(gpu);
  const std::uint64_t ticket = engine->start_epoch(0);
  launch_check(*gpu, nullptr, engine->next(ticket).value(), 0ms);
  EXPECT_EQ(right_records_, 0);
  go.set_value();
  gpu->finish(nullptr);
  EXPECT_EQ(right_records_, 8);
}

TEST_F(StagingTest, LettingGoOfManyKeptBatchesDoesNotWaitEither) {
  const auto gpu = std::make_shared<EmulatedGpu>(0ms);
  const auto engine = open_on(gpu);
  std::vector<Batch> kept;
  const std::uint64_t ticket = engine->start_epoch(0);
  while (auto batch = engine->next(ticket)) kept.push_back(std::move(*batch));
  ASSERT_GT(kept.size(), engine->plan().placement.ring_depth + 1);

  std::promise<void> go;
  gpu->launch(nullptr, [gone = go.get_future().share()] { gone.wait(); });
  for (const Batch& batch : kept) launch_check(*gpu, nullptr, batch, 0ms);
  kept.clear();
  go.set_value();
  gpu->finish(nullptr);
  EXPECT_EQ(right_records_, 600);
}

TEST_F(StagingTest, BuffersAreReusedAndAllFreedInTheEnd) {
  const auto gpu = std::make_shared<EmulatedGpu>(100us);
  auto engine = open_on(gpu);
  train(*engine, *gpu, 0ms);
  EXPECT_LE(gpu->live_allocations(), 2 * (engine->plan().placement.ring_depth + 1));

  std::optional<Batch> kept = engine->next(engine->start_epoch(1));
  engine.reset();
  EXPECT_EQ(gpu->live_allocations(), 2);
  launch_check(*gpu, nullptr, kept.value(), 5ms);
  kept.reset();  // It must wait for that kernel.
  EXPECT_EQ(right_records_, 608);
  EXPECT_EQ(gpu->live_allocations(), 0);
}

TEST_F(StagingTest, OneProcessFeedsTwoGpus) {
  const std::array gpus{std::make_shared<EmulatedGpu>(300us), std::make_shared<EmulatedGpu>(0ms)};
  const std::array engines{open_on(gpus[0]), open_on(gpus[1])};
  {
    const std::jthread other([&] { train(*engines[0], *gpus[0], 0ms); });
    train(*engines[1], *gpus[1], 300us);
  }
  EXPECT_EQ(right_records_, 1200);
}

TEST_F(StagingTest, AGpuThatIsNotThereIsExplained) {
  options_.device = "cuda:999";
  EXPECT_THAT(message_of<DeviceError>([&] { open(); }),
              AllOf(HasSubstr("cuda:999: "), HasSubstr("set `device` to cpu")));
}

}  // namespace
}  // namespace forebay::test
