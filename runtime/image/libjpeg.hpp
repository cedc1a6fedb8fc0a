#pragma once

#include <cstdio>  // jpeglib.h needs it first.

#include <jpeglib.h>

#include <jerror.h>

#include "base/shared_library.hpp"

namespace forebay {

inline const SharedLibrary& libjpeg() {
  static const SharedLibrary library = JPEG_LIB_VERSION == 62
                                           ? SharedLibrary("libjpeg.so.62", "libjpeg62-turbo")
                                           : SharedLibrary("libjpeg.so.8", "libjpeg-turbo8");
  return library;
}

}  // namespace forebay

#define FOREBAY_JPEG(name) FOREBAY_FUNCTION(libjpeg(), name)
