// Images on their way to pixels. The parts are a byte for each choice of the options, the file, and
// any .npy mask. What is fuzzed is its EXIF, and the cropping, resampling and scaling of masks
// around libjpeg and libpng.

#include <zlib.h>

#include "formats/fields/row.hpp"
#include "runtime/recipe/transform.hpp"
#include "runtime/shrink/scaling.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/image_files.hpp"

namespace forebay::fuzz {
namespace {

// Each chunk is a length, a kind, data, and a CRC of the last two; all big-endian.
std::string sealed_png(std::string file) {
  for (std::size_t at = 8; file.starts_with("\x89PNG") && at + 12 <= file.size();) {
    const std::size_t size = __builtin_bswap32(load<std::uint32_t>(&file[at]));
    if (size > file.size() - at - 12) break;
    const auto crc = ::crc32_z(0, reinterpret_cast<const Bytef*>(&file[at + 4]), 4 + size);
    store(file, at + 8 + size, __builtin_bswap32(static_cast<std::uint32_t>(crc)));
    at += 12 + size;
  }
  return file;
}

std::vector<Parts> image_seeds() {
  const std::string pixels(3 * 24 * 17, 'x');
  using namespace std::string_literals;
  const std::string turned =
      "\xFF\xE1\0\42Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\6\0\0\0\0\0\0"s;
  // One lossless pixel.
  const std::string webp = "RIFF\32\0\0\0WEBPVP8L\15\0\0\0\57\0\0\0\20\7\20\21\21\210\210\376\7\0"s;
  const std::string npy =
      "\x93NUMPY\1\0\x33\0{'descr':'<u2','fortran_order':False,'shape':(1,1)}ab"s;
  return {{"", webp},
          {"\0\0\0\0\0\0\0\0\1"s, webp, npy},
          {"", test::png_of(pixels, 24)},
          {"\1\3\3", test::jpeg_of(pixels, 24, false).insert(2, turned)},
          {"\1\3\3", test::jpeg_of(pixels, 24, false)},
          {"\1\5\7\1\1\1\1", test::jpeg_of(pixels, 17, true)},
          {"\1\2\2\2\2\1\1\1\1\5", std::string(15, 'x')}};
}

void run_images(const Parts& parts) {
  constexpr std::uint64_t kMostPixels = 1U << 18U;  // More would only be slower.
  std::size_t next = 0;
  const auto below = [&](unsigned end) {
    return next < parts[0].size() ? static_cast<unsigned char>(parts[0][next++]) % end : 0U;
  };
  Options options{.flip = true, .upright = true};
  if (below(2) == 1) {
    options.image_size = ImageSize{1 + below(40), 1 + below(40)};
    options.crop = static_cast<Crop>(below(3));
  }
  options.channels = static_cast<Channels>(below(3));
  options.layout = static_cast<Layout>(below(2));
  options.mean.assign(below(2), 0.5F);

  const std::string file = sealed_png(part(parts, 1));
  const std::vector<std::byte> bytes(as_bytes(file).begin(), as_bytes(file).end());
  const std::vector<std::int64_t> shape = below(2) == 1
                                              ? std::vector<std::int64_t>{below(9), below(9), 3}
                                              : std::vector<std::int64_t>{};
  const FieldValue value{ElementType::uint8, shape, bytes};
  options.interpolation = static_cast<Interpolation>(below(3));
  options.augment = std::array{"", "trivial", "rand-n3"}.at(below(3));
  if (below(2) == 1) options.pad = below(9);
  if (below(2) == 1) options.masks = "mask";
  const Survey survey{"bytes", {{"data", "uint8", {-1}}}};
  const std::array fields{FieldSpec{"data"}, FieldSpec{"mask"}};
  const ImageTransform transform(options, Outputs(options, {}, fields, survey, ""), survey);
  try {
    if (const auto [width, height] = open_image(value)->size(); width * height > kMostPixels)
      return;
    std::vector<std::vector<std::byte>> values;
    const std::string mask = part(parts, 2);
    const FieldValue own_mask{ElementType::uint8, {}, as_bytes(mask)};
    const bool is_npy = mask.starts_with("\x93NUMPY");
    transform.apply(std::array{value, is_npy ? own_mask : value}, below(256), values);
    if (orientation_of(bytes) != kUpright) return;  // Such a mask is not scaled.
    RowWriter row;
    add_scaled_mask(0, value, {open_image(value)->size(), {1 + below(20), 1 + below(20)}}, row);
  } catch (const BadRecord& bad) {
    throw DataError(bad.what());
  }
}

}  // namespace

const Target kImages{"images", image_seeds, run_images};

}  // namespace forebay::fuzz
