#include "runtime/shrink/mask.hpp"

#include <numeric>

#include "base/encoding.hpp"
#include "runtime/image/libpng.hpp"

namespace forebay {
namespace {

// Pixels of any size, in rows.
struct Plane {
  const std::byte* data;
  Dimensions size;
  std::size_t pixel_bytes;
  std::size_t row_bytes;
};

// Writes `size` pixels end to end, each as its first `kept_bytes`, and returns their end.
std::byte* take_nearest(const Plane& plane, Dimensions size, std::size_t kept_bytes,
                        std::byte* into) {
  const auto under = [](std::uint64_t place, std::uint64_t before, std::uint64_t after) {
    return (2 * place + 1) * before / (2 * after);
  };
  for (std::uint32_t y = 0; y < size.height; ++y) {
    const std::byte* const row =
        plane.data + under(y, plane.size.height, size.height) * plane.row_bytes;
    for (std::uint32_t x = 0; x < size.width; ++x)
      into = std::copy_n(row + under(x, plane.size.width, size.width) * plane.pixel_bytes,
                         kept_bytes, into);
  }
  return into;
}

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

  // Values of under eight bits take a byte each in `plane`.
  std::string encode(const Plane& plane, std::size_t kept_bytes) && {
    const std::size_t row_bytes = size_.width * kept_bytes;
    std::vector<std::byte> pixels(row_bytes * size_.height);
    take_nearest(plane, size_, kept_bytes, pixels.data());
    FOREBAY_PNG(png_set_write_fn)(state_, &file_, append, [](png_structp /*state*/) {});
    FOREBAY_PNG(png_write_info)(state_, info_);
    FOREBAY_PNG(png_set_packing)(state_);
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

std::string scaled_png(Bytes file, Dimensions before, Dimensions after) {
  PngInput input(file);
  input.read_header();
  PngWriter writer;
  writer.describe(after, FOREBAY_PNG(png_get_bit_depth)(input.state, input.info),
                  FOREBAY_PNG(png_get_color_type)(input.state, input.info));
  writer.copy_palette_of(input);

  FOREBAY_PNG(png_set_packing)(input.state);
  const int passes = FOREBAY_PNG(png_set_interlace_handling)(input.state);
  FOREBAY_PNG(png_read_update_info)(input.state, input.info);
  const std::size_t row_bytes = FOREBAY_PNG(png_get_rowbytes)(input.state, input.info);
  std::vector<std::byte> values(row_bytes * before.height);
  for (int pass = 0; pass < passes; ++pass) {
    for (std::size_t start = 0; start < values.size(); start += row_bytes)
      FOREBAY_PNG(png_read_row)(input.state, reinterpret_cast<png_bytep>(&values[start]), nullptr);
  }
  const std::size_t pixel_bytes = row_bytes / before.width;
  return std::move(writer).encode({values.data(), before, pixel_bytes, row_bytes}, pixel_bytes);
}

std::string scaled_jpeg(ImageReader& jpeg, Dimensions after) {
  const Dimensions before = jpeg.size();
  Picture picture;
  jpeg.read({0, 0, before.width, before.height}, 1, picture);
  PngWriter writer;
  writer.describe(after, 8, jpeg.is_grey() ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB);
  return std::move(writer).encode({reinterpret_cast<const std::byte*>(picture.at(0, 0)), before,
                                   picture.pixel_bytes(), picture.row_bytes()},
                                  jpeg.is_grey() ? 1 : 3);
}

// The axis of its height, if that of its width is the next.
std::optional<std::size_t> height_axis(Shape shape, Dimensions image) {
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    if (shape[axis - 1] == image.height && shape[axis] == image.width) return axis - 1;
  }
  return std::nullopt;
}

void add_scaled_array(std::size_t field, const FieldValue& mask, std::size_t axis, Scaling scaling,
                      FieldWriter& out) {
  const auto [before, after] = scaling;
  std::vector<std::int64_t> shape(mask.shape.begin(), mask.shape.end());
  shape[axis] = after.height;
  shape[axis + 1] = after.width;
  const auto product = [](Shape lengths) {
    return std::accumulate(lengths.begin(), lengths.end(), std::size_t{1}, std::multiplies());
  };
  const std::size_t pixel_bytes = product(mask.shape.subspan(axis + 2)) * size_of(mask.type);
  const std::size_t row_bytes = pixel_bytes * before.width;
  std::byte* into = out.add(field, mask.type, shape, product(shape) * size_of(mask.type));
  for (std::size_t start = 0; start < mask.bytes.size(); start += row_bytes * before.height)
    into = take_nearest({&mask.bytes[start], before, pixel_bytes, row_bytes}, after, pixel_bytes,
                        into);
}

}  // namespace

Dimensions Scaling::of(Dimensions other) const {
  // An upright mask, of an image that is stored turned.
  if (other.width == before.height && other.height == before.width)
    return {after.height, after.width};
  const auto side = [](std::uint64_t length, std::uint64_t from, std::uint64_t to) {
    return static_cast<std::uint32_t>(std::max<std::uint64_t>(1, (length * to + from / 2) / from));
  };
  return {side(other.width, before.width, after.width),
          side(other.height, before.height, after.height)};
}

void add_scaled_mask(std::size_t field, const FieldValue& mask, Scaling scaling, FieldWriter& out) {
  if (const std::optional<std::size_t> axis = height_axis(mask.shape, scaling.before))
    return add_scaled_array(field, mask, *axis, scaling, out);
  if (mask.shape.size() > 1 || is_utf8(as_text(mask.bytes)))
    return out.add_copy(field, mask.type, mask.shape, mask.bytes);
  if (orientation_of(mask.bytes) != kUpright) throw BadRecord("its mask is stored turned");
  const std::unique_ptr<ImageReader> reader = open_image(mask);
  const Dimensions after = scaling.of(reader->size());
  out.add_flat(field, ElementType::uint8,
               as_bytes(is_png(mask.bytes) ? scaled_png(mask.bytes, reader->size(), after)
                                           : scaled_jpeg(*reader, after)));
}

}  // namespace forebay
