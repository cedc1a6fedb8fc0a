#pragma once

#include <dlfcn.h>
#include <fmt/core.h>

#include "forebay/error.hpp"

namespace forebay {

// A library that is loaded when a job first needs it, and never unloaded. A process keeps the first
// copy of a library that it loads, so loading the system's libcrypto, say, can break a later Python
// import that needs a newer one.
class SharedLibrary {
 public:
  // `package` is the Debian package to name if the library is missing.
  SharedLibrary(const char* soname, const char* package)
      : soname_(soname), package_(package), handle_(::dlopen(soname, RTLD_NOW | RTLD_LOCAL)) {}

  explicit operator bool() const { return handle_ != nullptr; }
  // Throws Error, naming the package, if the library or the symbol is missing.
  [[nodiscard]] void* find(const char* symbol) const {
    void* const found = handle_ == nullptr ? nullptr : ::dlsym(handle_, symbol);
    if (found != nullptr) return found;
    throw Error(fmt::format("cannot load {}; install the package {}", soname_, package_));
  }

 private:
  const char* soname_;
  const char* package_;
  void* handle_;
};

}  // namespace forebay

// A pointer to `symbol`, with the type that the library's header gives it.
#define FOREBAY_SYMBOL(library, symbol) \
  reinterpret_cast<decltype(&(symbol))>((library).find(#symbol))
// The same, looked up only the first time that this line runs.
#define FOREBAY_FUNCTION(library, symbol)                         \
  [] {                                                            \
    static const auto function = FOREBAY_SYMBOL(library, symbol); \
    return function;                                              \
  }()
