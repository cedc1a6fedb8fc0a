#pragma once

#include <memory>

#include "base/posix.hpp"
#include "formats/fields/decoder.hpp"
#include "formats/fields/image_header.hpp"

namespace forebay {

// One record's value of a field.
struct FieldValue {
  ElementType type;
  Shape shape;
  Bytes bytes;
};

inline std::size_t bytes_of(ElementType type, Shape shape) {
  std::size_t bytes = size_of(type);
  for (const std::int64_t length : shape) bytes *= length;
  return bytes;
}

struct Dimensions {
  bool operator==(const Dimensions&) const = default;

  std::uint32_t width;
  std::uint32_t height;
};

// The pixels from `left` and `top` up to, but without, `right` and `bottom`.
struct Rect {
  std::uint32_t left;
  std::uint32_t top;
  std::uint32_t right;
  std::uint32_t bottom;
};

// Part of an image. A pixel is red, green, blue and a channel that means nothing, each of one byte;
// or of two, if the picture is deep. Vector loads may run `kSlackBytes` past the end of any row.
class Picture {
 public:
  static constexpr std::size_t kPixelBytes = 4;
  static constexpr std::size_t kSlackBytes = 64;

  // Its pixels are then undefined. Memory is kept for the next image, unless it is a great deal.
  void cover(Rect region, bool is_deep = false);
  [[nodiscard]] Dimensions size() const {
    return {region_.right - region_.left, region_.bottom - region_.top};
  }
  // Of a picture that is not deep, and starts at the image's corner.
  [[nodiscard]] std::span<std::uint32_t> row(std::uint32_t y) const {
    return {reinterpret_cast<std::uint32_t*>(at(0, y)), region_.right};
  }
  [[nodiscard]] std::size_t pixel_bytes() const { return pixel_bytes_; }
  [[nodiscard]] std::size_t row_bytes() const { return row_bytes_; }
  [[nodiscard]] std::uint8_t* at(std::uint32_t x, std::uint32_t y) const {
    return reinterpret_cast<std::uint8_t*>(memory_.data()) + (y - region_.top) * row_bytes_ +
           (x - region_.left) * pixel_bytes_;
  }

 private:
  Mapping memory_;
  Rect region_{};
  std::size_t pixel_bytes_ = kPixelBytes;
  std::size_t row_bytes_ = 0;
};

// An image whose header has been read. Its bytes must outlive it. All calls throw BadRecord.
class ImageReader {
 public:
  static constexpr std::uint64_t kMostPixels = std::uint64_t{1} << 27U;

  ImageReader() = default;
  ImageReader(const ImageReader&) = delete;
  ImageReader& operator=(const ImageReader&) = delete;
  virtual ~ImageReader() = default;

  [[nodiscard]] virtual Dimensions size() const = 0;
  // The largest power of two by which it can shrink the image as it decodes.
  [[nodiscard]] virtual std::uint32_t most_shrink() const { return 1; }
  [[nodiscard]] virtual bool is_grey() const { return false; }
  // With any alpha that a PNG has; a palette's index is one.
  [[nodiscard]] virtual std::uint32_t stored_channels() const { return is_grey() ? 1 : 3; }
  [[nodiscard]] virtual bool has_16_bits() const { return false; }
  // Whether it has transparency, which read() drops.
  [[nodiscard]] virtual bool has_alpha() const { return false; }
  // Has read() give a deep picture, if the image has 16 bits. Otherwise they are cut to 8.
  virtual void keep_depth() {}
  // Call it once. Covers at least `region` of the image as shrunk, whose sides are rounded up.
  virtual void read(Rect region, std::uint32_t shrink, Picture& picture) = 0;
};

// Tells its kind from its content. `is_bgr` is for an array of pixels, which does not say.
std::unique_ptr<ImageReader> open_image(const FieldValue& value, bool is_bgr = false);

inline bool is_jpeg(Bytes file) { return as_text(file).starts_with("\xFF\xD8\xFF"); }
inline bool is_png(Bytes file) { return as_text(file).starts_with("\x89PNG"); }

// These also throw Error, if their library is missing.
std::unique_ptr<ImageReader> open_jpeg(Bytes file);
std::unique_ptr<ImageReader> open_png(Bytes file);
std::unique_ptr<ImageReader> open_webp(Bytes file);
// Gives the pixels that reading the whole JPEG would give in `region`, and fails as that would.
void read_jpeg_region(Bytes file, Rect region, Picture& picture);

inline bool has_channels_first(Shape shape) {
  return shape.size() == 3 && (shape[0] == 1 || shape[0] == 3);
}
// How many channels an array of bytes with this shape has as an image; 0 if it is none.
std::uint32_t channels_of_array(Shape shape);

inline constexpr unsigned kUpright = 1;

// The EXIF orientation of an image file, from 1 to 8; kUpright if it has none that can be read.
unsigned orientation_of(Bytes file);

// How to get from stored pixels to upright ones, for an EXIF orientation.
struct Orientation {
  explicit Orientation(unsigned number)
      : is_transposed(number >= 5),
        mirrors_x(number == 2 || number == 3 || number == 7 || number == 8),
        mirrors_y(number == 3 || number == 4 || number == 6 || number == 7) {}

  [[nodiscard]] Dimensions upright(Dimensions stored) const {
    return is_transposed ? Dimensions{stored.height, stored.width} : stored;
  }
  // Where an upright pixel is stored.
  [[nodiscard]] std::pair<std::uint32_t, std::uint32_t> stored_place(Dimensions stored,
                                                                     std::uint32_t x,
                                                                     std::uint32_t y) const {
    if (is_transposed) std::swap(x, y);
    return {mirrors_x ? stored.width - 1 - x : x, mirrors_y ? stored.height - 1 - y : y};
  }

  bool is_transposed;
  bool mirrors_x;  // The stored image's axes.
  bool mirrors_y;
};

// The image, turned and mirrored as it is meant to be seen.
std::unique_ptr<ImageReader> upright(std::unique_ptr<ImageReader> stored, unsigned orientation);

}  // namespace forebay
