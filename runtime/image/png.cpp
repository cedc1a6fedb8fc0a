#include <fmt/core.h>
#include <png.h>

#include "base/shared_library.hpp"
#include "runtime/image/reader.hpp"

namespace forebay {
namespace {

const SharedLibrary& libpng() {
  static const SharedLibrary library("libpng16.so.16", "libpng16-16");
  return library;
}

// Each use looks its function up once.
#define FOREBAY_PNG(name)                                        \
  [] {                                                           \
    static const auto function = FOREBAY_SYMBOL(libpng(), name); \
    return function;                                             \
  }()

// Throws through libpng's frames, which libpng's own longjmp would skip too.
[[noreturn]] void on_png_error(png_structp /*state*/, const char* cause) {
  throw BadRecord(fmt::format("its PNG cannot be decoded: {}", cause), "replace the image");
}

void take_png_bytes(png_structp state, png_bytep into, std::size_t count) {
  Bytes& rest = *static_cast<Bytes*>(FOREBAY_PNG(png_get_io_ptr)(state));
  if (count > rest.size()) on_png_error(state, "it is cut short");
  std::memcpy(into, rest.data(), count);
  rest = rest.subspan(count);
}

class PngReader final : public ImageReader {
 public:
  explicit PngReader(Bytes file)
      : rest_(file),
        state_(FOREBAY_PNG(png_create_read_struct)(PNG_LIBPNG_VER_STRING, nullptr, on_png_error,
                                                   [](png_structp, const char* /*warning*/) {})),
        info_(FOREBAY_PNG(png_create_info_struct)(state_)) {}
  ~PngReader() override { destroy_(&state_, &info_, nullptr); }

  void read_header() {
    if (info_ == nullptr) throw std::bad_alloc();
    FOREBAY_PNG(png_set_read_fn)(state_, &rest_, take_png_bytes);
    // Text and colour profiles are of no use here, and may unpack to any size.
    FOREBAY_PNG(png_set_keep_unknown_chunks)(state_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    FOREBAY_PNG(png_read_info)(state_, info_);
    size_ = {FOREBAY_PNG(png_get_image_width)(state_, info_),
             FOREBAY_PNG(png_get_image_height)(state_, info_)};
    has_16_bits_ = FOREBAY_PNG(png_get_bit_depth)(state_, info_) == 16;
    is_grey_ = (FOREBAY_PNG(png_get_color_type)(state_, info_) & PNG_COLOR_MASK_COLOR) == 0;
  }

  [[nodiscard]] Dimensions size() const override { return size_; }
  [[nodiscard]] bool is_16_bit_grey() const override { return has_16_bits_ && is_grey_; }
  void keep_depth() override { is_deep_ = has_16_bits_; }

  // Reads the whole image, whatever the region, so that every checksum is checked.
  void read(Rect /*region*/, std::uint32_t /*shrink*/, Picture& picture) override {
    FOREBAY_PNG(png_set_expand)(state_);
    is_deep_ ? FOREBAY_PNG(png_set_swap)(state_) : FOREBAY_PNG(png_set_strip_16)(state_);
    FOREBAY_PNG(png_set_gray_to_rgb)(state_);
    FOREBAY_PNG(png_set_filler)(state_, 0, PNG_FILLER_AFTER);
    const int passes = FOREBAY_PNG(png_set_interlace_handling)(state_);
    FOREBAY_PNG(png_read_update_info)(state_, info_);
    picture.cover({0, 0, size_.width, size_.height}, is_deep_);
    if (FOREBAY_PNG(png_get_rowbytes)(state_, info_) != size_.width * picture.pixel_bytes())
      on_png_error(state_, "its pixels are of an unknown kind");

    for (int pass = 0; pass < passes; ++pass) {
      for (std::uint32_t y = 0; y < size_.height; ++y)
        FOREBAY_PNG(png_read_row)(state_, picture.at(0, y), nullptr);
    }
  }

 private:
  decltype(&png_destroy_read_struct) destroy_ = FOREBAY_PNG(png_destroy_read_struct);
  Bytes rest_;
  png_structp state_;
  png_infop info_;
  Dimensions size_{};
  bool has_16_bits_ = false;
  bool is_grey_ = false;
  bool is_deep_ = false;
};

#undef FOREBAY_PNG

}  // namespace

std::unique_ptr<ImageReader> open_png(Bytes file) {
  auto reader = std::make_unique<PngReader>(file);
  reader->read_header();
  return reader;
}

}  // namespace forebay
