#include "base/plugin.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <filesystem>

#include "forebay/error.hpp"

namespace forebay {
namespace {

// The directory of the library, or of the program that the engine is linked into.
std::filesystem::path engine_directory() {
  Dl_info info{};
  void* module = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&find_in_plugin), &info, &module, RTLD_DL_LINKMAP);
  // The program is the first module; its name is only argv[0].
  const bool in_program = module == nullptr || static_cast<link_map*>(module)->l_prev == nullptr;
  std::error_code ignored;  // On failure, the plug-in is reported missing.
  return std::filesystem::canonical(in_program ? "/proc/self/exe" : info.dli_fname, ignored)
      .parent_path();
}

}  // namespace

std::string find_installed(const char* file_name) {
  const std::filesystem::path directory = engine_directory();
  // From the installed library, from the installed command, and from a plug-in. Then, in a wheel,
  // from the command or a module in a --target, and from a module in an environment.
  for (const char* const relative : {"forebay", FOREBAY_PLUGINS_FROM_BIN, ".", "../libexec/forebay",
                                     "../../../../libexec/forebay"}) {
    const std::filesystem::path path = directory / relative / file_name;
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  }
  return {};
}

void* find_in_plugin(const char* file_name, const char* symbol) {
  const std::string path = find_installed(file_name);
  if (path.empty()) return nullptr;
  // Never closed: the libraries inside it have threads and exit handlers.
  void* const plugin = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (void* const entry = plugin == nullptr ? nullptr : ::dlsym(plugin, symbol)) return entry;
  throw Error(fmt::format("cannot load the plug-in: {}; install Forebay again", ::dlerror()));
}

}  // namespace forebay
