#include <fmt/core.h>

#include "base/ensure.hpp"
#include "runtime/image/libjpeg.hpp"
#include "runtime/image/reader.hpp"

namespace forebay {
namespace {

// Each scan of a progressive file is a pass over the whole image. Encoders write about ten.
constexpr std::uint64_t kMostScans = 500;
constexpr std::uint64_t kMostScannedPixels = 32 * ImageReader::kMostPixels;

[[noreturn]] void refuse_jpeg(std::string_view cause) {
  throw BadRecord(fmt::format("its JPEG cannot be decoded: {}", cause), "replace the image");
}

// Throws through libjpeg's frames. That leaks nothing: destroying the decompressor frees it all.
[[noreturn]] void on_jpeg_error(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  state->err->format_message(state, message.data());
  refuse_jpeg(message.data());
}

// After these, libjpeg would make pixels up. Its other warnings are of harmless quirks.
void on_jpeg_message(j_common_ptr state, int level) {
  constexpr std::array kDamage{JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE,
                               JWRN_MUST_RESYNC};
  if (level < 0 && std::ranges::count(kDamage, state->err->msg_code) > 0) on_jpeg_error(state);
}

void require_few_scans(const jpeg_decompress_struct& state, std::uint64_t scans) {
  const std::uint64_t pixels = std::uint64_t{state.image_width} * state.image_height;
  // An image past kMostPixels is refused for its size, elsewhere.
  const std::uint64_t most =
      std::min(kMostScans, kMostScannedPixels / std::min(pixels, ImageReader::kMostPixels));
  if (scans > most) refuse_jpeg(fmt::format("it is past the limit of {} scans for its size", most));
}

// Counts scans without decoding them. `rest` starts within the first scan.
std::uint64_t count_scans(std::string_view rest) {
  constexpr unsigned char kStartOfScan = 0xDA;
  std::uint64_t scans = 1;
  while (take_until(rest, '\xFF'), rest.size() >= 3) {
    const auto [marker, high, low] = load<std::array<unsigned char, 3>>(rest.data());
    if (marker == JPEG_EOI) break;
    // Stuffing, restarts and padding have no length.
    if (marker < 0xC0 || (marker >= JPEG_RST0 && marker < JPEG_EOI) || marker == 0xFF) continue;
    scans += marker == kStartOfScan ? 1 : 0;
    rest.remove_prefix(std::min<std::size_t>(rest.size(), 1 + 256 * high + low));
  }
  return scans;
}

// For a file that libjpeg follows in another way than count_scans() does.
void on_jpeg_progress(j_common_ptr common) {
  const auto& state = *reinterpret_cast<j_decompress_ptr>(common);
  if (state.input_scan_number > 1) require_few_scans(state, state.input_scan_number);
}

// Files store ink inverted, as Photoshop does, so each colour is its channel dimmed by the last.
void ink_to_light(std::uint8_t* pixel, std::size_t count) {
  for (; count > 0; --count, pixel += Picture::kPixelBytes) {
    for (int channel = 0; channel < 3; ++channel)
      pixel[channel] = static_cast<std::uint8_t>((pixel[channel] * pixel[3] + 127) / 255);
  }
}

class JpegReader final : public ImageReader {
 public:
  JpegReader() {
    state_.err = FOREBAY_JPEG(jpeg_std_error)(&errors_);
    errors_.error_exit = on_jpeg_error;
    errors_.emit_message = on_jpeg_message;
    FOREBAY_JPEG(jpeg_CreateDecompress)(&state_, JPEG_LIB_VERSION, sizeof state_);
    progress_.progress_monitor = on_jpeg_progress;
    state_.progress = &progress_;
  }
  ~JpegReader() override { destroy_(&state_); }

  void read_header(Bytes file) {
    FOREBAY_JPEG(jpeg_mem_src)
    (&state_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    FOREBAY_JPEG(jpeg_read_header)(&state_, TRUE);
    const std::string_view rest = as_text(file.last(state_.src->bytes_in_buffer));
    // Checked here, since decoding would notice a truncated file only for some crops.
    if (rest.rfind("\xFF\xD9") == std::string_view::npos) refuse_jpeg("it is cut short");
    if (state_.progressive_mode != FALSE || state_.comps_in_scan < state_.num_components)
      require_few_scans(state_, count_scans(rest));
  }

  [[nodiscard]] Dimensions size() const override {
    return {state_.image_width, state_.image_height};
  }
  [[nodiscard]] std::uint32_t most_shrink() const override { return 8; }
  [[nodiscard]] bool is_grey() const override { return state_.num_components == 1; }

  void read(Rect region, std::uint32_t shrink, Picture& picture) override {
    const bool is_ink = state_.num_components == 4;
    state_.out_color_space = is_ink ? JCS_CMYK : JCS_EXT_RGBX;
    state_.scale_num = 1;
    state_.scale_denom = shrink;
    FOREBAY_JPEG(jpeg_start_decompress)(&state_);

    // Colour is interpolated from both sides, which the edges of a crop would lack.
    constexpr std::uint32_t kMargin = 4;
    JDIMENSION left = region.left - std::min(region.left, kMargin);
    JDIMENSION width = std::min(state_.output_width, region.right + kMargin) - left;
    FOREBAY_JPEG(jpeg_crop_scanline)(&state_, &left, &width);
    picture.cover({left, region.top, left + width, region.bottom});
    if (region.top > 0) FOREBAY_JPEG(jpeg_skip_scanlines)(&state_, region.top);
    for (std::uint32_t y = region.top; y < region.bottom; ++y) {
      JSAMPROW row = picture.at(left, y);
      if (FOREBAY_JPEG(jpeg_read_scanlines)(&state_, &row, 1) != 1) refuse_jpeg("it lacks rows");
      if (is_ink) ink_to_light(row, width);
    }
  }

  void read_as_whole(Rect region, Picture& picture) {
    // libjpeg smooths a progressive file that lacks its last scans, and not alike in a crop.
    if (state_.progressive_mode != FALSE) region = {0, 0, state_.image_width, state_.image_height};
    read(region, 1, picture);
    if (region.bottom == state_.output_height) return;
    // Damage often shows only at the end. Skipping the last row too would skip the parsing.
    std::vector<std::uint8_t> last(state_.output_width * Picture::kPixelBytes);
    JSAMPROW row = last.data();
    FOREBAY_JPEG(jpeg_skip_scanlines)(&state_, state_.output_height - 1 - region.bottom);
    FOREBAY_JPEG(jpeg_read_scanlines)(&state_, &row, 1);
  }

 private:
  decltype(&jpeg_destroy_decompress) destroy_ = FOREBAY_JPEG(jpeg_destroy_decompress);
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  jpeg_decompress_struct state_{};
};

}  // namespace

std::unique_ptr<ImageReader> open_jpeg(Bytes file) {
  auto reader = std::make_unique<JpegReader>();
  reader->read_header(file);
  return reader;
}

void read_jpeg_region(Bytes file, Rect region, Picture& picture) {
  JpegReader reader;
  reader.read_header(file);
  const auto [width, height] = reader.size();
  ensure(region.left < region.right && region.right <= width && region.top < region.bottom &&
             region.bottom <= height,
         "a region lies within its image");
  reader.read_as_whole(region, picture);
}

}  // namespace forebay
