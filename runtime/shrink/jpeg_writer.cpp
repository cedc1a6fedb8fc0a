#include "runtime/shrink/jpeg_writer.hpp"

#include "runtime/image/libjpeg.hpp"

namespace forebay {
namespace {

class JpegWriter : jpeg_destination_mgr {
 public:
  JpegWriter() : jpeg_destination_mgr{nullptr, 0, start_output, grow_output, end_output} {
    state_.err = FOREBAY_JPEG(jpeg_std_error)(&errors_);
    errors_.error_exit = [](j_common_ptr /*state*/) {
      throw BadRecord("it cannot be encoded as a JPEG", "make it smaller");
    };
    FOREBAY_JPEG(jpeg_CreateCompress)(&state_, JPEG_LIB_VERSION, sizeof state_);
    state_.dest = this;
  }
  JpegWriter(const JpegWriter&) = delete;
  JpegWriter& operator=(const JpegWriter&) = delete;
  ~JpegWriter() { destroy_(&state_); }

  std::string encode(Bytes pixels, const JpegSettings& settings) && {
    state_.image_width = settings.size.width;
    state_.image_height = settings.size.height;
    state_.input_components = settings.is_grey ? 1 : 3;
    state_.in_color_space = settings.is_grey ? JCS_GRAYSCALE : JCS_RGB;
    FOREBAY_JPEG(jpeg_set_defaults)(&state_);
    FOREBAY_JPEG(jpeg_set_quality)(&state_, static_cast<int>(settings.quality), TRUE);
    FOREBAY_JPEG(jpeg_start_compress)(&state_, TRUE);
    if (settings.orientation != kUpright) write_exif(settings.orientation);
    const std::size_t row_bytes = pixels.size() / settings.size.height;
    for (std::size_t start = 0; start < pixels.size(); start += row_bytes) {
      // libjpeg only reads it.
      auto* row = reinterpret_cast<JSAMPROW>(const_cast<std::byte*>(&pixels[start]));
      FOREBAY_JPEG(jpeg_write_scanlines)(&state_, &row, 1);
    }
    FOREBAY_JPEG(jpeg_finish_compress)(&state_);
    return std::move(file_);
  }

 private:
  // A big-endian TIFF header, and a table whose one entry is the orientation, as one short.
  void write_exif(unsigned orientation) {
    constexpr std::size_t kValueAt = 25;
    std::string exif("Exif\0\0MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0\0\0\0\0\0\0\0", 32);
    exif[kValueAt] = static_cast<char>(orientation);
    FOREBAY_JPEG(jpeg_write_marker)
    (&state_, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(exif.data()),
     static_cast<unsigned>(exif.size()));
  }

  static JpegWriter& of(j_compress_ptr state) { return *static_cast<JpegWriter*>(state->dest); }
  static void start_output(j_compress_ptr state) { grow_output(state); }
  static boolean grow_output(j_compress_ptr state) {
    JpegWriter& self = of(state);
    const std::size_t full = self.file_.size();
    self.free_in_buffer = std::max<std::size_t>(full, 65536);
    self.file_.resize(full + self.free_in_buffer);
    self.next_output_byte = reinterpret_cast<JOCTET*>(&self.file_[full]);
    return TRUE;
  }
  static void end_output(j_compress_ptr state) {
    of(state).file_.resize(of(state).file_.size() - of(state).free_in_buffer);
  }

  decltype(&jpeg_destroy_compress) destroy_ = FOREBAY_JPEG(jpeg_destroy_compress);
  jpeg_error_mgr errors_{};
  jpeg_compress_struct state_{};
  std::string file_;
};

}  // namespace

std::string encode_jpeg(Bytes pixels, const JpegSettings& settings) {
  return JpegWriter().encode(pixels, settings);
}

}  // namespace forebay
