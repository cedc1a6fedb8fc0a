#include <fmt/core.h>

#include "base/plugin.hpp"
#include "device/accelerator.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

const Gpus& load_plugin(std::string_view device) {
  try {
    if (void* const entry = find_in_plugin("libforebay_cuda.so", "forebay_cuda_gpus"))
      return *reinterpret_cast<decltype(&forebay_cuda_gpus)>(entry)();
  } catch (const Error& error) {
    throw DeviceError(fmt::format("{}: {}", device, error.what()));
  }
  throw DeviceError(fmt::format(
      "{}: this Forebay was built without CUDA; build it again with the CUDA toolkit (12 or 13) "
      "installed, or set `device` to cpu",
      device));
}

class PluginGpus final : public Gpus {
 public:
  [[nodiscard]] int count() const override { return load_plugin("cuda").count(); }
  [[nodiscard]] std::shared_ptr<Accelerator> open(int number) const override {
    return load_plugin(fmt::format("cuda:{}", number)).open(number);
  }
};

}  // namespace

std::shared_ptr<const Gpus> cuda_gpus() { return std::make_shared<PluginGpus>(); }

}  // namespace forebay
