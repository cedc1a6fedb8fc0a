#include "runtime/image/reader.hpp"

#include <fmt/format.h>

#include "base/units.hpp"

namespace forebay {
namespace {

constexpr std::size_t kMostKeptBytes = 64 * kMiB;
// A photograph has about five pixels for each byte of its file, and a blank image 60 to 8,000.
constexpr std::uint64_t kMostPixelsPerByte = 50;
constexpr std::uint64_t kHarmlessPixels = ImageReader::kMostPixels / 2;

// Pixels as they are: a raw Datum, or a row of an array.
class ArrayReader final : public ImageReader {
 public:
  ArrayReader(const FieldValue& value, bool is_bgr)
      : pixels_(reinterpret_cast<const std::uint8_t*>(value.bytes.data())), is_bgr_(is_bgr) {
    const bool is_planar = has_channels_first(value.shape);
    const Shape sides = value.shape.subspan(is_planar ? 1 : 0, 2);
    size_ = {static_cast<std::uint32_t>(sides[1]), static_cast<std::uint32_t>(sides[0])};
    if (!is_planar && value.shape.size() == 3) pixel_step_ = value.shape[2];
    if (channels_of_array(value.shape) == 3) channel_step_ = is_planar ? sides[0] * sides[1] : 1;
  }

  [[nodiscard]] Dimensions size() const override { return size_; }
  [[nodiscard]] bool is_grey() const override { return channel_step_ == 0; }
  [[nodiscard]] bool has_alpha() const override { return pixel_step_ == 4; }

  void read(Rect region, std::uint32_t /*shrink*/, Picture& picture) override {
    picture.cover(region);
    const std::size_t across = pixel_step_;
    const std::size_t green = channel_step_;
    const std::size_t red = is_bgr_ ? 2 * green : 0;
    const std::size_t blue = 2 * green - red;
    for (std::uint32_t y = region.top; y < region.bottom; ++y) {
      const std::uint8_t* from = pixels_ + (std::size_t{y} * size_.width + region.left) * across;
      auto* const to = reinterpret_cast<std::uint32_t*>(picture.at(region.left, y));
      for (std::size_t x = 0; x < region.right - region.left; ++x, from += across)
        to[x] = from[red] | from[green] << 8U | from[blue] << 16U;
    }
  }

 private:
  const std::uint8_t* pixels_;
  bool is_bgr_;
  Dimensions size_{};
  std::size_t pixel_step_ = 1;
  std::size_t channel_step_ = 0;
};

std::unique_ptr<ImageReader> open_by_content(const FieldValue& value, bool is_bgr) {
  if (value.shape.size() > 1 || value.type != ElementType::uint8) {
    if (channels_of_array(value.shape) > 0 && value.type == ElementType::uint8 &&
        bytes_of(value.type, value.shape) == value.bytes.size() && !value.bytes.empty())
      return std::make_unique<ArrayReader>(value, is_bgr);
    throw BadRecord(fmt::format("it is an array of {} x {}, and no image", name_of(value.type),
                                fmt::join(value.shape, " x ")),
                    "only uint8 with one or three channels is decoded: leave the image options out "
                    "to get it as it is");
  }
  if (is_jpeg(value.bytes)) return open_jpeg(value.bytes);
  if (is_png(value.bytes)) return open_png(value.bytes);
  if (is_webp(as_text(value.bytes))) return open_webp(value.bytes);
  throw BadRecord(
      fmt::format("it is no JPEG, PNG or WebP: it {}",
                  value.bytes.empty() ? "is empty"
                                      : "starts with " + quote(as_text(value.bytes).substr(0, 12))),
      "decode it in a transform of your own; or if it is a row of pixels, save it with its height "
      "and width");
}

}  // namespace

void Picture::cover(Rect region, bool is_deep) {
  region_ = region;
  pixel_bytes_ = is_deep ? 2 * kPixelBytes : kPixelBytes;
  row_bytes_ = round_up((region.right - region.left) * pixel_bytes_, 32);
  const std::size_t bytes = row_bytes_ * (region.bottom - region.top) + kSlackBytes;
  if (bytes <= memory_.size() && memory_.size() <= std::max(kMostKeptBytes, 2 * bytes)) return;
  memory_ = {};
  memory_ = Mapping::anonymous(bytes + std::min(bytes, kMostKeptBytes) / 2);
}

std::uint32_t channels_of_array(Shape shape) {
  if (has_channels_first(shape)) return static_cast<std::uint32_t>(shape[0]);
  if (shape.size() == 2 || (shape.size() == 3 && shape[2] == 1)) return 1;
  return shape.size() == 3 && (shape[2] == 3 || shape[2] == 4) ? 3 : 0;
}

std::unique_ptr<ImageReader> open_image(const FieldValue& value, bool is_bgr) {
  std::unique_ptr<ImageReader> reader = open_by_content(value, is_bgr);
  const auto [width, height] = reader->size();
  const std::uint64_t pixels = std::uint64_t{width} * height;
  if (pixels > ImageReader::kMostPixels) {
    throw BadRecord(fmt::format("its image of {} x {} is past the limit of {} pixels", width,
                                height, ImageReader::kMostPixels),
                    "make it smaller");
  }
  if (pixels > std::max(kHarmlessPixels, kMostPixelsPerByte * value.bytes.size())) {
    throw BadRecord(fmt::format("its image of {} x {} comes of only {} bytes, past the limit of {} "
                                "pixels a byte, as a bomb would",
                                width, height, value.bytes.size(), kMostPixelsPerByte),
                    fmt::format("make it {} pixels at most", kHarmlessPixels));
  }
  return reader;
}

}  // namespace forebay
