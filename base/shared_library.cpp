#include "base/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "forebay/error.hpp"

namespace forebay {

SharedLibrary::SharedLibrary(const char* soname, const char* package)
    : soname_(soname),
      package_(package),
      handle_(::dlopen(fmt::format("forebay-{}", soname).c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) handle_ = ::dlopen(soname, RTLD_NOW | RTLD_LOCAL);
}

void* SharedLibrary::find(const char* symbol) const {
  void* const found = handle_ == nullptr ? nullptr : ::dlsym(handle_, symbol);
  if (found != nullptr) return found;
  throw Error(fmt::format("cannot load {}; install the package {}", soname_, package_));
}

}  // namespace forebay
