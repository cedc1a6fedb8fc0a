#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <filesystem>

#include "device/accelerator.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

// The directory of the library, or of the program that the engine is linked into.
std::filesystem::path engine_directory() {
  Dl_info info{};
  void* module = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&cuda_gpus), &info, &module, RTLD_DL_LINKMAP);
  // The program is the first module; its name is only argv[0].
  const bool in_program = module == nullptr || static_cast<link_map*>(module)->l_prev == nullptr;
  std::error_code ignored;  // On failure, the plug-in is reported missing.
  return std::filesystem::canonical(in_program ? "/proc/self/exe" : info.dli_fname, ignored)
      .parent_path();
}

const Gpus& load_plugin(std::string_view device) {
  const std::filesystem::path directory = engine_directory();
  // From the installed library, from the installed command, and from the Python module.
  for (const char* const relative : {"forebay", FOREBAY_PLUGINS_FROM_BIN, "."}) {
    const std::filesystem::path path = directory / relative / "libforebay_cuda.so";
    std::error_code ignored;
    if (!std::filesystem::exists(path, ignored)) continue;
    // Never closed: the CUDA runtime inside it has threads and exit handlers.
    void* const plugin = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* const entry = plugin == nullptr ? nullptr : ::dlsym(plugin, "forebay_cuda_gpus");
    if (entry == nullptr) {
      throw DeviceError(fmt::format("{}: cannot load the plug-in: {}; install Forebay again",
                                    device, ::dlerror()));
    }
    return *reinterpret_cast<decltype(&forebay_cuda_gpus)>(entry)();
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
