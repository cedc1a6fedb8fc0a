
#include "base/units.hpp"
#include "runtime/image/reader.hpp"

namespace forebay {
namespace {

constexpr std::string_view kExif("Exif\0\0", 6);

// 0 for what lies past the end.
std::uint32_t number_at(std::string_view bytes, std::uint64_t offset, std::size_t size,
                        bool is_big_endian) {
  if (offset + size > bytes.size()) return 0;
  std::uint32_t number = 0;
  for (std::size_t i = 0; i < size; ++i)
    number = number << 8U |
             static_cast<unsigned char>(bytes[offset + (is_big_endian ? i : size - 1 - i)]);
  return number;
}

// EXIF is a TIFF header, and then tables of twelve-byte entries: a tag, a type, a count, a value.
unsigned orientation_in_exif(std::string_view tiff) {
  constexpr std::uint32_t kOrientationTag = 0x0112;
  constexpr std::uint32_t kLongType = 4;
  const auto number = [&](std::uint64_t offset, std::size_t size) {
    return number_at(tiff, offset, size, tiff.starts_with("MM"));
  };
  const std::uint64_t table = number(4, 4);
  const std::uint64_t end = std::min<std::uint64_t>(tiff.size(), table + 2 + 12 * number(table, 2));
  for (std::uint64_t entry = table + 2; entry < end; entry += 12) {
    if (number(entry, 2) != kOrientationTag) continue;
    const std::uint32_t value = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? value : kUpright;
  }
  return kUpright;
}

std::string_view exif_of_jpeg(std::string_view rest) {
  for (rest.remove_prefix(2); rest.size() >= 4 && rest[0] == '\xFF' && rest[1] != '\xDA';) {
    // A marker may have any number of FFs before it.
    const std::size_t size = rest[1] == '\xFF' ? 1 : 2 + number_at(rest, 2, 2, true);
    const std::string_view segment = rest.substr(4, left_after(size, 4));
    if (rest[1] == '\xE1' && segment.starts_with(kExif)) return segment.substr(kExif.size());
    rest.remove_prefix(std::min(size, rest.size()));
  }
  return {};
}

std::string_view exif_of_png(std::string_view file) {
  // A chunk is a length, a kind, data and a CRC.
  for (std::uint64_t at = 8; at + 12 <= file.size(); at += 12ULL + number_at(file, at, 4, true)) {
    if (file.substr(at + 4, 4) == "eXIf") return file.substr(at + 8, number_at(file, at, 4, true));
  }
  return {};
}

std::string_view exif_of_webp(std::string_view file) {
  // A chunk is a kind, a length, and data of an even size.
  for (std::uint64_t at = 12; at + 8 <= file.size();
       at += 8 + round_up(number_at(file, at + 4, 4, false), 2)) {
    if (file.substr(at, 4) != "EXIF") continue;
    const std::string_view exif = file.substr(at + 8, number_at(file, at + 4, 4, false));
    return exif.substr(exif.starts_with(kExif) ? kExif.size() : 0);
  }
  return {};
}

class UprightReader final : public ImageReader {
 public:
  UprightReader(std::unique_ptr<ImageReader> stored, unsigned orientation)
      : stored_(std::move(stored)), orientation_(orientation) {}

  [[nodiscard]] Dimensions size() const override { return orientation_.upright(stored_->size()); }
  [[nodiscard]] std::uint32_t most_shrink() const override { return stored_->most_shrink(); }
  [[nodiscard]] bool is_grey() const override { return stored_->is_grey(); }
  [[nodiscard]] bool has_16_bits() const override { return stored_->has_16_bits(); }
  [[nodiscard]] bool has_alpha() const override { return stored_->has_alpha(); }
  void keep_depth() override { stored_->keep_depth(); }

  void read(Rect region, std::uint32_t shrink, Picture& picture) override {
    const auto width = static_cast<std::uint32_t>(divide_up(stored_->size().width, shrink));
    const auto height = static_cast<std::uint32_t>(divide_up(stored_->size().height, shrink));
    const auto stored_place = [&](std::uint32_t x, std::uint32_t y) {
      return orientation_.stored_place({width, height}, x, y);
    };
    const auto [x1, y1] = stored_place(region.left, region.top);
    const auto [x2, y2] = stored_place(region.right - 1, region.bottom - 1);
    thread_local Picture as_stored;
    stored_->read({std::min(x1, x2), std::min(y1, y2), std::max(x1, x2) + 1, std::max(y1, y2) + 1},
                  shrink, as_stored);

    const bool is_deep = as_stored.pixel_bytes() > Picture::kPixelBytes;
    picture.cover(region, is_deep);
    for (std::uint32_t y = region.top; y < region.bottom; ++y) {
      for (std::uint32_t x = region.left; x < region.right; ++x) {
        const auto [from_x, from_y] = stored_place(x, y);
        const std::uint8_t* const from = as_stored.at(from_x, from_y);
        is_deep ? std::memcpy(picture.at(x, y), from, 2 * Picture::kPixelBytes)
                : std::memcpy(picture.at(x, y), from, Picture::kPixelBytes);
      }
    }
  }

 private:
  std::unique_ptr<ImageReader> stored_;
  Orientation orientation_;
};

}  // namespace

unsigned orientation_of(Bytes file) {
  if (is_jpeg(file)) return orientation_in_exif(exif_of_jpeg(as_text(file)));
  if (is_webp(as_text(file))) return orientation_in_exif(exif_of_webp(as_text(file)));
  return is_png(file) ? orientation_in_exif(exif_of_png(as_text(file))) : kUpright;
}

std::unique_ptr<ImageReader> upright(std::unique_ptr<ImageReader> stored, unsigned orientation) {
  if (orientation == kUpright) return stored;
  return std::make_unique<UprightReader>(std::move(stored), orientation);
}

}  // namespace forebay
