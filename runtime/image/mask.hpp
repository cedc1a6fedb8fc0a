#pragma once

#include "runtime/image/view.hpp"

namespace forebay {

// Values that lie over an image, such as classes or depths: an image file, an array, or a .npy
// file. They are never blended, and a palette's indices are not looked up. Its bytes must outlive
// it. All calls throw BadRecord.
class Mask {
 public:
  // The axis of an array's height, if the array has the image's sides in a row.
  static std::optional<std::size_t> height_axis(Shape shape, Dimensions image);

  // A file's channels, if it has several, lie as `layout` says. An array keeps its axes.
  // With `is_turned`, a file is made upright by its own EXIF orientation.
  Mask(const FieldValue& value, Dimensions image, Layout layout, bool is_turned = false);

  [[nodiscard]] Dimensions size() const { return size_; }
  [[nodiscard]] ElementType type() const { return type_; }
  [[nodiscard]] std::vector<std::int64_t> shape_at(Dimensions size) const;

  // Writes the value under the centre of each of the view's pixels. Padding is 255 for integers,
  // which losses are usually told to ignore; and else 0.
  void take(const View& view, std::byte* into);

 private:
  // Each plane has rows of pixels, and a pixel has `kept_bytes` that matter.
  struct Planes {
    const std::byte* data = nullptr;
    std::size_t count = 1;
    std::size_t plane_step = 0;
    std::size_t row_step = 0;
    std::size_t pixel_step = 0;
    std::size_t kept_bytes = 0;
  };

  void open_npy();
  void open_array();
  void decode();
  void turn();
  void decode_png();

  Bytes bytes_;
  std::unique_ptr<ImageReader> reader_;  // Null for an array.
  unsigned orientation_ = kUpright;
  Dimensions size_;
  ElementType type_;
  std::vector<std::int64_t> shape_;
  std::size_t axis_ = 0;  // Of the height.
  Planes planes_;
  std::vector<std::byte> decoded_;
};

}  // namespace forebay
