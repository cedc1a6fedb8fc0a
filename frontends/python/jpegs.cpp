#include "frontends/python/jpegs.hpp"

#include <nanobind/stl/pair.h>

#include "base/ensure.hpp"
#include "runtime/image/reader.hpp"

namespace forebay::python {
namespace {

namespace nb = nanobind;

std::unique_ptr<ImageReader> reader_of(const nb::bytes& file) {
  return open_jpeg({static_cast<const std::byte*>(file.data()), file.size()});
}

std::pair<std::uint32_t, std::uint32_t> jpeg_size(const nb::bytes& file) {
  const auto [width, height] = reader_of(file)->size();
  return {width, height};
}

// A region's RGBX pixels, and the bytes from one row to the next.
std::pair<nb::bytes, std::size_t> jpeg_rows(const nb::bytes& file, std::uint32_t left,
                                            std::uint32_t top, std::uint32_t right,
                                            std::uint32_t bottom) {
  thread_local Picture picture;
  const std::unique_ptr<ImageReader> reader = reader_of(file);
  const auto [width, height] = reader->size();
  ensure(left < right && right <= width && top < bottom && bottom <= height,
         "a region lies within its image");
  reader->read({left, top, right, bottom}, 1, picture);
  const std::uint8_t* const first = picture.at(left, top);
  return {nb::bytes(first, picture.at(right, bottom - 1) - first), picture.row_bytes()};
}

}  // namespace

void bind_jpegs(nb::module_& module) {
  module.def("jpeg_size", jpeg_size);
  module.def("jpeg_rows", jpeg_rows);
}

}  // namespace forebay::python
