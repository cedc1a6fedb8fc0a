// The CUDA plug-in: a library of its own, so that the engine needs no CUDA to build or to load.

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <array>
#include <string>

#include "device/accelerator.hpp"
#include "device/cuda_widen.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

std::string prefix(int number) { return "cuda:" + std::to_string(number) + ": "; }

void require_gpu(int number) {
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaSuccess && number < count) return;

  int driver = 0;
  cudaDriverGetVersion(&driver);
  std::string trouble;
  if (driver == 0) {
    trouble = "no NVIDIA driver is installed; install one";
  } else if (code == cudaErrorInsufficientDriver) {
    trouble = "the NVIDIA driver supports CUDA " + std::to_string(driver / 1000) +
              ", and Forebay was built with " + std::to_string(CUDART_VERSION / 1000) +
              "; update the driver, build with the older toolkit";
  } else if (code != cudaSuccess) {
    trouble = std::string(cudaGetErrorString(code)) + "; check nvidia-smi and CUDA_VISIBLE_DEVICES";
  } else {
    trouble = "only " + std::to_string(count) + " GPUs are visible; name one of those";
  }
  throw DeviceError(prefix(number) + trouble + ", or set `device` to cpu");
}

// Makes a GPU current for a scope. It restores the driver's context rather than call cudaSetDevice
// again, which would create a context on GPU 0 for a thread that had none.
class DeviceScope {
 public:
  explicit DeviceScope(int number) {
    driver().get_context(&previous_);
    status_ = cudaSetDevice(number);
    cudaThreadExchangeStreamCaptureMode(&capture_mode_);
  }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() {
    cudaThreadExchangeStreamCaptureMode(&capture_mode_);
    driver().set_context(previous_);
  }

  [[nodiscard]] cudaError_t status() const { return status_; }

 private:
  struct Driver {
    int (*get_context)(void**);
    int (*set_context)(void*);
  };
  // The runtime has loaded the driver by now, since require_gpu() passed.
  static const Driver& driver() {
    static const Driver calls = [] {
      void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
      return Driver{reinterpret_cast<int (*)(void**)>(::dlsym(library, "cuCtxGetCurrent")),
                    reinterpret_cast<int (*)(void*)>(::dlsym(library, "cuCtxSetCurrent"))};
    }();
    return calls;
  }

  void* previous_ = nullptr;
  cudaError_t status_;
  // Otherwise our allocations and waits would break a graph that the trainer is capturing.
  cudaStreamCaptureMode capture_mode_ = cudaStreamCaptureModeRelaxed;
};

cudaStream_t as_stream(Accelerator::Stream stream) { return static_cast<cudaStream_t>(stream); }
cudaEvent_t as_event(Accelerator::Event event) { return static_cast<cudaEvent_t>(event); }

class CudaAccelerator final : public Accelerator {
 public:
  explicit CudaAccelerator(int number) : number_(number) {
    call("creating a stream",
         [&] { return cudaStreamCreateWithFlags(&copy_stream_, cudaStreamNonBlocking); });
    const DeviceScope scope(number_);
    load_widening();
  }
  CudaAccelerator(const CudaAccelerator&) = delete;
  CudaAccelerator& operator=(const CudaAccelerator&) = delete;
  ~CudaAccelerator() override {
    const DeviceScope scope(number_);
    cudaStreamDestroy(copy_stream_);
  }

  [[nodiscard]] int number() const override { return number_; }

  [[nodiscard]] std::string name() const override {
    cudaDeviceProp properties{};
    call("describing the GPU", [&] { return cudaGetDeviceProperties(&properties, number_); });
    return prefix(number_) + properties.name;
  }

  [[nodiscard]] std::string pci_address() const override {
    std::array<char, 32> text{};
    const cudaError_t code = cudaDeviceGetPCIBusId(text.data(), text.size(), number_);
    return code == cudaSuccess ? text.data() : "";
  }

  std::byte* allocate(Memory memory, std::size_t size_bytes) override {
    void* data = nullptr;
    call("allocating a staging buffer (keep fewer or smaller batches)", [&] {
      return memory == Memory::device ? cudaMalloc(&data, size_bytes)
                                      : cudaHostAlloc(&data, size_bytes, cudaHostAllocDefault);
    });
    return static_cast<std::byte*>(data);
  }

  void free(Memory memory, std::byte* data) noexcept override {
    const DeviceScope scope(number_);
    memory == Memory::device ? cudaFree(data) : cudaFreeHost(data);
  }

  Event create_event() override {
    cudaEvent_t event = nullptr;
    // A thread that waits sleeps: its core is the trainer's too.
    call("creating an event", [&] {
      return cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync);
    });
    return event;
  }

  void destroy_event(Event event) noexcept override {
    const DeviceScope scope(number_);
    cudaEventDestroy(as_event(event));
  }

  [[nodiscard]] Stream copy_stream() const override { return copy_stream_; }

  void copy_to_device(Stream stream, std::byte* to, const std::byte* from,
                      std::size_t size_bytes) override {
    call("copying a batch", [&] {
      return cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyHostToDevice, as_stream(stream));
    });
  }

  void widen(Stream stream, const Widening& widening) override {
    call("normalising images (if the GPU is too old for this CUDA, build with an older toolkit)",
         [&] { return launch_widening(as_stream(stream), widening); });
  }

  void record(Stream stream, Event event) override {
    call("recording an event (the epoch's stream must belong to this GPU)",
         [&] { return cudaEventRecord(as_event(event), as_stream(stream)); });
  }

  void wait(Stream stream, Event event) override {
    call("making a stream wait",
         [&] { return cudaStreamWaitEvent(as_stream(stream), as_event(event), 0); });
  }

  void synchronize(Event event) override {
    call("waiting for an event", [&] { return cudaEventSynchronize(as_event(event)); });
  }

  void synchronize_device() override { call("waiting for the GPU", cudaDeviceSynchronize); }

 private:
  template <class Call>
  void call(const char* doing, Call cuda_call) const {
    const DeviceScope scope(number_);
    const cudaError_t code = scope.status() == cudaSuccess ? cuda_call() : scope.status();
    if (code != cudaSuccess) {
      throw DeviceError(prefix(number_) + cudaGetErrorString(code) + ", while " + doing);
    }
  }

  int number_;
  cudaStream_t copy_stream_ = nullptr;
};

class CudaGpus final : public Gpus {
 public:
  [[nodiscard]] int count() const override {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
  }
  [[nodiscard]] std::shared_ptr<Accelerator> open(int number) const override {
    require_gpu(number);
    return std::make_shared<CudaAccelerator>(number);
  }
};

}  // namespace
}  // namespace forebay

extern "C" FOREBAY_API const forebay::Gpus* forebay_cuda_gpus() {
  static const forebay::CudaGpus gpus;
  return &gpus;
}
