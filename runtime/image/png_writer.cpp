#include "runtime/image/png_writer.hpp"

#include "runtime/image/libpng.hpp"

namespace forebay {
namespace {

class PngWriter {
 public:
  PngWriter() = default;
  PngWriter(const PngWriter&) = delete;
  PngWriter& operator=(const PngWriter&) = delete;
  ~PngWriter() { destroy_(&state_, &info_); }

  void describe(Dimensions size, int depth, int colours) {
    if (info_ == nullptr) throw std::bad_alloc();
    size_ = size;
    FOREBAY_PNG(png_set_IHDR)
    (state_, info_, size.width, size.height, depth, colours, PNG_INTERLACE_NONE,
     PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  }

  void copy_palette_of(const PngInput& input) {
    png_colorp palette = nullptr;
    png_bytep alphas = nullptr;
    png_color_16p clear = nullptr;
    int count = 0;
    if (FOREBAY_PNG(png_get_PLTE)(input.state, input.info, &palette, &count) != 0)
      FOREBAY_PNG(png_set_PLTE)(state_, info_, palette, count);
    if (FOREBAY_PNG(png_get_tRNS)(input.state, input.info, &alphas, &count, &clear) != 0)
      FOREBAY_PNG(png_set_tRNS)(state_, info_, alphas, count, clear);
    // A class need not have a colour.
    FOREBAY_PNG(png_set_check_for_invalid_index)(state_, 0);
  }

  // Values of under eight bits take a byte each, and those of 16 are little-endian.
  std::string encode(Bytes pixels) && {
    const std::size_t row_bytes = pixels.size() / size_.height;
    FOREBAY_PNG(png_set_write_fn)(state_, &file_, append, [](png_structp /*state*/) {});
    FOREBAY_PNG(png_write_info)(state_, info_);
    FOREBAY_PNG(png_set_packing)(state_);
    FOREBAY_PNG(png_set_swap)(state_);
    for (std::size_t start = 0; start < pixels.size(); start += row_bytes)
      FOREBAY_PNG(png_write_row)(state_, reinterpret_cast<png_const_bytep>(&pixels[start]));
    FOREBAY_PNG(png_write_end)(state_, nullptr);
    return std::move(file_);
  }

 private:
  static void append(png_structp state, png_bytep bytes, std::size_t count) {
    static_cast<std::string*>(FOREBAY_PNG(png_get_io_ptr)(state))->append(bytes, bytes + count);
  }

  decltype(&png_destroy_write_struct) destroy_ = FOREBAY_PNG(png_destroy_write_struct);
  png_structp state_ = FOREBAY_PNG(png_create_write_struct)(
      PNG_LIBPNG_VER_STRING, nullptr, on_png_error, [](png_structp, const char* /*warning*/) {});
  png_infop info_ = FOREBAY_PNG(png_create_info_struct)(state_);
  Dimensions size_{};
  std::string file_;
};

}  // namespace

std::string encode_png(Bytes pixels, Dimensions size) {
  const bool is_grey = pixels.size() == std::size_t{size.width} * size.height;
  PngWriter writer;
  writer.describe(size, 8, is_grey ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB);
  return std::move(writer).encode(pixels);
}

std::string encode_png_like(Bytes model, Bytes values, Dimensions size) {
  PngInput input(model);
  input.read_header();
  PngWriter writer;
  writer.describe(size, FOREBAY_PNG(png_get_bit_depth)(input.state, input.info),
                  FOREBAY_PNG(png_get_color_type)(input.state, input.info));
  writer.copy_palette_of(input);
  return std::move(writer).encode(values);
}

}  // namespace forebay
