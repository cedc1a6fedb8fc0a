// Feeds GPU 0 from a cache that holds the whole dataset, and then copies as many bytes from one
// pinned buffer, which is all that the bus allows.
//
//   gpu_feed DATASET CACHE     prints both rates, in bytes a second
//   gpu_feed                   only looks for a GPU
//
// FOREBAY_* variables set other options. Without a GPU its exit status is 77.

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstdio>
#include <forebay/loader.hpp>

namespace {

constexpr int kWarmEpochs = 20;

void check(cudaError_t code) {
  if (code != cudaSuccess) throw std::runtime_error(cudaGetErrorString(code));
}

// Until the GPU has finished what `queue_work` gave it.
template <class Work>
double seconds_of(Work queue_work) {
  const auto start = std::chrono::steady_clock::now();
  queue_work();
  check(cudaStreamSynchronize(nullptr));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void measure(const char* dataset, const char* cache) {
  forebay::Options options = forebay::Options::from_environment();
  options.batch_size = 32;
  options.cache = cache;
  options.device = "cuda:0";
  forebay::Loader loader(dataset, options);
  std::size_t bytes = 0;
  const auto run_epoch = [&](std::uint64_t number) {
    for (const forebay::Batch& batch : loader.epoch(number)) bytes += batch["data"].size_bytes();
  };
  seconds_of([&] { run_epoch(0); });
  bytes = 0;
  const double fed_seconds = seconds_of([&] {
    for (std::uint64_t number = 1; number <= kWarmEpochs; ++number) run_epoch(number);
  });

  const std::size_t batches = kWarmEpochs * loader.batches_per_epoch();
  void* pinned = nullptr;
  void* device = nullptr;
  check(cudaMallocHost(&pinned, bytes / batches));
  check(cudaMalloc(&device, bytes / batches));
  const double bare_seconds = seconds_of([&] {
    for (std::size_t i = 0; i < batches; ++i) {
      check(cudaMemcpyAsync(device, pinned, bytes / batches, cudaMemcpyHostToDevice, nullptr));
    }
  });
  std::printf("%.0f %.0f\n", static_cast<double>(bytes) / fed_seconds,
              static_cast<double>(bytes) / bare_seconds);
}

}  // namespace

int main(int argc, char** argv) try {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) return 77;
  if (argc == 3) measure(argv[1], argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_feed: %s\n", error.what());
  return 1;
}
