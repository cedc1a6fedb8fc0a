#pragma once

#include "runtime/image/resample.hpp"

namespace forebay {

// One view of an image while it is augmented, and the memory that operations need for it.
struct Canvas {
  // For an operation that cannot work in place: it writes to the spare, and then calls swap().
  Picture& blank_spare() {
    spare.cover({0, 0, picture.size().width, picture.size().height});
    return spare;
  }
  void swap() { std::swap(picture, spare); }

  Picture picture;
  Picture spare;
  Resampler resampler;
  const Kernels* kernels = nullptr;
};

#ifdef __x86_64__
template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] void compiled_for_avx2(Loop loop) {
  loop();
}
#endif

// Runs plain loops, which the compiler vectorises for this processor. The result is the same on
// any.
template <class Loop>
void vectorised(Loop loop) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return compiled_for_avx2(loop);
#endif
  loop();
}

}  // namespace forebay
