#include <webp/decode.h>

#include "base/shared_library.hpp"
#include "base/units.hpp"
#include "runtime/image/reader.hpp"

namespace forebay {
namespace {

const SharedLibrary& libwebp() {
  static const SharedLibrary library("libwebp.so.7", "libwebp7");
  return library;
}

void require_decoded(VP8StatusCode status) {
  if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status == VP8_STATUS_OK) return;
  throw BadRecord(std::string("its WebP cannot be decoded: ") +
                      (status == VP8_STATUS_NOT_ENOUGH_DATA ? "it is cut short" : "it is damaged"),
                  "replace the image");
}

class WebpReader final : public ImageReader {
 public:
  explicit WebpReader(Bytes file)
      : file_(reinterpret_cast<const std::uint8_t*>(file.data()), file.size()) {
    if (FOREBAY_FUNCTION(libwebp(), WebPInitDecoderConfigInternal)(&state_,
                                                                   WEBP_DECODER_ABI_VERSION) == 0)
      throw Error("libwebp is of another version than Forebay was built with; build Forebay again");
    // Checked here, since decoding would notice a truncated file only for some crops.
    if (std::uint64_t{load<std::uint32_t>(&file[4])} + 8 > file.size())
      require_decoded(VP8_STATUS_NOT_ENOUGH_DATA);
    require_decoded(FOREBAY_FUNCTION(libwebp(), WebPGetFeaturesInternal)(
        file_.data(), file_.size(), &state_.input, WEBP_DECODER_ABI_VERSION));
    if (state_.input.has_animation != 0)
      throw BadRecord("its WebP is an animation", "save one frame of it");
  }

  [[nodiscard]] Dimensions size() const override {
    return {static_cast<std::uint32_t>(state_.input.width),
            static_cast<std::uint32_t>(state_.input.height)};
  }
  [[nodiscard]] bool has_alpha() const override { return state_.input.has_alpha != 0; }

  void read(Rect region, std::uint32_t /*shrink*/, Picture& picture) override {
    // Colour is interpolated from both sides, and is stored for pairs of pixels.
    static constexpr std::uint32_t kMargin = 2;
    const auto earlier = [](std::uint32_t edge) {
      return (edge - std::min(edge, kMargin)) / 2 * 2;
    };
    region = {earlier(region.left), earlier(region.top),
              std::min(size().width, region.right + kMargin),
              std::min(size().height, region.bottom + kMargin)};
    picture.cover(region);
    const auto [width, height] = picture.size();
    state_.options.use_cropping = 1;
    state_.options.crop_left = static_cast<int>(region.left);
    state_.options.crop_top = static_cast<int>(region.top);
    state_.options.crop_width = static_cast<int>(width);
    state_.options.crop_height = static_cast<int>(height);
    state_.output.colorspace = MODE_RGBA;
    state_.output.is_external_memory = 1;
    state_.output.u.RGBA = {picture.at(region.left, region.top),
                            static_cast<int>(picture.row_bytes()), picture.row_bytes() * height};
    require_decoded(FOREBAY_FUNCTION(libwebp(), WebPDecode)(file_.data(), file_.size(), &state_));
  }

 private:
  std::span<const std::uint8_t> file_;
  WebPDecoderConfig state_{};
};

}  // namespace

std::unique_ptr<ImageReader> open_webp(Bytes file) { return std::make_unique<WebpReader>(file); }

}  // namespace forebay
