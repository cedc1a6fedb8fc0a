#pragma once

#include <fmt/core.h>
#include <png.h>

#include "base/shared_library.hpp"
#include "formats/fields/decoder.hpp"

#define FOREBAY_PNG(name) FOREBAY_FUNCTION(libpng(), name)

namespace forebay {

inline const SharedLibrary& libpng() {
  static const SharedLibrary library("libpng16.so.16", "libpng16-16");
  return library;
}

// Throws through libpng's frames, which libpng's own longjmp would skip too.
[[noreturn]] inline void on_png_error(png_structp /*state*/, const char* cause) {
  throw BadRecord(fmt::format("its PNG cannot be decoded: {}", cause), "replace the image");
}

// libpng's state for reading one file, which must outlive it.
class PngInput {
 public:
  explicit PngInput(Bytes file) : rest_(file) {}
  PngInput(const PngInput&) = delete;
  PngInput& operator=(const PngInput&) = delete;
  ~PngInput() { destroy_(&state, &info, nullptr); }

  // Throws BadRecord.
  void read_header() {
    if (info == nullptr) throw std::bad_alloc();
    FOREBAY_PNG(png_set_read_fn)(state, &rest_, take_bytes);
    // Text and colour profiles are of no use here, and may unpack to any size.
    FOREBAY_PNG(png_set_keep_unknown_chunks)(state, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    FOREBAY_PNG(png_read_info)(state, info);
  }

  png_structp state = FOREBAY_PNG(png_create_read_struct)(
      PNG_LIBPNG_VER_STRING, nullptr, on_png_error, [](png_structp, const char* /*warning*/) {});
  png_infop info = FOREBAY_PNG(png_create_info_struct)(state);

 private:
  static void take_bytes(png_structp from, png_bytep into, std::size_t count) {
    Bytes& rest = *static_cast<Bytes*>(FOREBAY_PNG(png_get_io_ptr)(from));
    if (count > rest.size()) on_png_error(from, "it is cut short");
    std::memcpy(into, rest.data(), count);
    rest = rest.subspan(count);
  }

  decltype(&png_destroy_read_struct) destroy_ = FOREBAY_PNG(png_destroy_read_struct);
  Bytes rest_;
};

}  // namespace forebay
