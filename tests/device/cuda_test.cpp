// These need a real GPU, and skip without one.

#include <cuda_runtime_api.h>

#include <thread>

#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

class CudaTest : public EngineTest {
 protected:
  void SetUp() override {
    if (cudaGetDeviceCount(&gpus_) != cudaSuccess || gpus_ == 0) GTEST_SKIP() << "there is no GPU";
    write(random_datums(2000, 20'000));
    options_.batch_size = 16;
    options_.dram = "16M";
    options_.device = "cuda";
  }

  // Queues a copy of every batch back to the host, behind a delay, and waits only at the end. So
  // it reads wrong bytes if the stream does not wait for a batch, or if a buffer is reused early.
  void expect_epoch_arrives(Loader& loader, cudaStream_t stream) const {
    void* pinned = nullptr;
    ASSERT_EQ(cudaMallocHost(&pinned, truth_.size() * 21'000), cudaSuccess);
    std::string expected;
    for (const Batch& batch : loader.epoch(0, stream)) {
      const auto delay = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
      if (batch.ids()[0] % 2 == 0) cudaLaunchHostFunc(stream, delay, nullptr);
      ASSERT_EQ(cudaMemcpyAsync(static_cast<char*>(pinned) + expected.size(), batch["data"].data(),
                                batch["data"].size_bytes(), cudaMemcpyDeviceToHost, stream),
                cudaSuccess);
      for (const std::uint64_t id : batch.ids()) expected += truth_[id];
    }
    ASSERT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
    EXPECT_EQ(loader.stats().records, truth_.size());
    EXPECT_TRUE(std::string_view(static_cast<char*>(pinned), expected.size()) == expected);
    cudaFreeHost(pinned);
  }

  int gpus_ = 0;
};

TEST_F(CudaTest, BatchesArriveOnTheDefaultStream) {
  Loader loader(dataset_, options_);
  expect_epoch_arrives(loader, nullptr);
}

TEST_F(CudaTest, BatchesArriveOnTheTrainersStream) {
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  Loader loader(dataset_, options_);
  expect_epoch_arrives(loader, stream);
  cudaStreamDestroy(stream);
}

TEST_F(CudaTest, TheKernelGivesTheHostsFloats) {
  std::mt19937_64 random(0);
  std::vector<std::string> images;
  images.reserve(16);
  for (int i = 0; i < 16; ++i)
    images.push_back(make_datum({3, 20, 30}, random_bytes(random, 1800), i));
  write(images);
  options_.raw = false;
  options_.mean = {0.1F, 0.5F, 0.9F};
  const Batch on_gpu = Loader(dataset_, options_).epoch(0).next().value();
  options_.device = "cpu";
  const Batch on_host = Loader(dataset_, options_).epoch(0).next().value();
  std::string floats(on_gpu["data"].size_bytes(), '\0');
  ASSERT_EQ(cudaMemcpy(floats.data(), on_gpu["data"].data(), floats.size(), cudaMemcpyDeviceToHost),
            cudaSuccess);
  EXPECT_TRUE(floats == std::string_view(static_cast<const char*>(on_host["data"].data()),
                                         on_host["data"].size_bytes()));
}

TEST_F(CudaTest, EachLoaderUsesItsOwnGpuAndLeavesTheCurrentOneAlone) {
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  std::vector<Loader> loaders;
  for (int gpu = 0; gpu < gpus_; ++gpu) {
    options_.device = "cuda:" + std::to_string(gpu);
    const Batch batch = loaders.emplace_back(dataset_, options_).epoch(0).next().value();
    cudaPointerAttributes attributes{};
    ASSERT_EQ(cudaPointerGetAttributes(&attributes, batch["data"].data()), cudaSuccess);
    EXPECT_EQ(attributes.type, cudaMemoryTypeDevice);
    EXPECT_EQ(attributes.device, gpu);
    int current = -1;
    cudaGetDevice(&current);
    EXPECT_EQ(current, 0);
  }
  for (int gpu = 0; gpu < gpus_; ++gpu) {
    ASSERT_EQ(cudaSetDevice(gpu), cudaSuccess);
    expect_epoch_arrives(loaders[static_cast<std::size_t>(gpu)], nullptr);
  }
}

}  // namespace
}  // namespace forebay::test
