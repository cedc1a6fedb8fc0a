#include "runtime/image/libpng.hpp"
#include "runtime/image/reader.hpp"

namespace forebay {
namespace {

class PngReader final : public ImageReader {
 public:
  explicit PngReader(Bytes file) : input_(file) {}

  void read_header() {
    input_.read_header();
    size_ = {FOREBAY_PNG(png_get_image_width)(state_, info_),
             FOREBAY_PNG(png_get_image_height)(state_, info_)};
    has_16_bits_ = FOREBAY_PNG(png_get_bit_depth)(state_, info_) == 16;
    const unsigned colours = FOREBAY_PNG(png_get_color_type)(state_, info_);
    is_grey_ = (colours & PNG_COLOR_MASK_COLOR) == 0;
    has_alpha_ = (colours & PNG_COLOR_MASK_ALPHA) != 0 ||
                 FOREBAY_PNG(png_get_valid)(state_, info_, PNG_INFO_tRNS) != 0;
  }

  [[nodiscard]] Dimensions size() const override { return size_; }
  [[nodiscard]] bool is_grey() const override { return is_grey_; }
  [[nodiscard]] std::uint32_t stored_channels() const override {
    return FOREBAY_PNG(png_get_channels)(state_, info_);
  }
  [[nodiscard]] bool has_16_bits() const override { return has_16_bits_; }
  [[nodiscard]] bool has_alpha() const override { return has_alpha_; }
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
  PngInput input_;
  png_structp state_ = input_.state;
  png_infop info_ = input_.info;
  Dimensions size_{};
  bool has_16_bits_ = false;
  bool is_grey_ = false;
  bool has_alpha_ = false;
  bool is_deep_ = false;
};

}  // namespace

std::unique_ptr<ImageReader> open_png(Bytes file) {
  auto reader = std::make_unique<PngReader>(file);
  reader->read_header();
  return reader;
}

}  // namespace forebay
