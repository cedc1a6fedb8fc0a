#pragma once

namespace forebay {

// A library that is loaded when a job first needs it, and never unloaded. A process keeps the first
// copy of a library that it loads, so loading the system's libcrypto, say, can break a later Python
// import that needs a newer one. A wheel's own copy, whose name starts with "forebay-", comes
// first.
class SharedLibrary {
 public:
  // `package` is the Debian package to name if the library is missing.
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
// The same, looked up only the first time that this line runs.
#define FOREBAY_FUNCTION(library, symbol)                         \
  [] {                                                            \
    static const auto function = FOREBAY_SYMBOL(library, symbol); \
    return function;                                              \
  }()
