#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>

#include "frontends/preload/protocol.hpp"

#ifndef __clang__
// GCC would have each alias repeat the attributes that the C library gives its target.
#pragma GCC diagnostic ignored "-Wmissing-attributes"
#endif

static_assert(sizeof(off_t) == 8 && sizeof(long) == 8, "the names that end in 64 are aliases");

// Marks the definition of a function that the program gets in place of its library's.
#define FOREBAY_HOOK extern "C" __attribute__((visibility("default")))
// Another name for the hook `target`.
#define FOREBAY_ALIAS(name, target) \
  FOREBAY_HOOK decltype(target) forebay_##name __asm__(#name) __attribute__((alias(#target)))

// The function that the program would have called.
#define FOREBAY_REAL(name)                                                                 \
  ([] {                                                                                    \
    static std::atomic<void*> known;                                                       \
    return reinterpret_cast<decltype(&::name)>(::forebay::preload::look_up(known, #name)); \
  }())

namespace forebay::preload {

inline void* look_up(std::atomic<void*>& known, const char* name) {
  void* function = known.load(std::memory_order_relaxed);
  if (function != nullptr) return function;
  const int saved = errno;
  known.store(function = ::dlsym(RTLD_NEXT, name), std::memory_order_relaxed);
  errno = saved;
  return function;
}

// Whether this thread's calls are our own, and so pass through.
inline constinit thread_local bool is_inside = false;

// Our own work within a hook: the program sees no change to errno, and cannot cancel it.
class Inside {
 public:
  Inside() {
    is_inside = true;
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() {
    ::pthread_setcancelstate(cancel_state_, nullptr);
    is_inside = was_inside_;
    errno = errno_;
  }

 private:
  int errno_ = errno;
  bool was_inside_ = is_inside;
  int cancel_state_ = 0;
};

inline constinit std::atomic<bool> has_started = false;
inline constinit std::atomic<Host*> loaded_host = nullptr;

// Whether a hook has anything to consider.
inline bool is_watching() { return !is_inside && has_started.load(std::memory_order_acquire); }

// Null until a dataset has been opened, and for our own calls.
inline Host* running_host() {
  return is_inside ? nullptr : loaded_host.load(std::memory_order_acquire);
}

// Call it while an Inside exists. Null, after one warning, if the host cannot be loaded.
Host* load_host();

}  // namespace forebay::preload
