#pragma once

namespace forebay {

// A library that is loaded only when a job needs it, and then for good. Those of NVRAM and NUMA
// bring libcrypto and more with them, and loading the system's copies of those into a Python
// process can break its later imports.
class SharedLibrary {
 public:
  // `package` is the one that installs it.
  SharedLibrary(const char* soname, const char* package);

  explicit operator bool() const { return handle_ != nullptr; }
  // Throws Error, naming the package, if the library or the symbol is missing.
  [[nodiscard]] void* find(const char* symbol) const;

 private:
  const char* soname_;
  const char* package_;
  void* handle_;
};

}  // namespace forebay

// A pointer to `symbol`, with the type that the library's header gives it.
#define FOREBAY_SYMBOL(library, symbol) \
  reinterpret_cast<decltype(&(symbol))>((library).find(#symbol))
