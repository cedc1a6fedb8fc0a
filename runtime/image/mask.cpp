#include "runtime/image/mask.hpp"

#include "formats/npy/array.hpp"
#include "runtime/image/libpng.hpp"

namespace forebay {
namespace {

// Little-endian, so 255 is its first byte in any integer.
void fill_with_padding(std::span<std::byte> values, ElementType type) {
  std::ranges::fill(values, std::byte{0});
  if (name_of(type).find("int") == std::string_view::npos) return;
  for (std::size_t start = 0; start < values.size(); start += size_of(type))
    values[start] = std::byte{255};
}

}  // namespace

std::optional<std::size_t> Mask::height_axis(Shape shape, Dimensions image) {
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    if (shape[axis - 1] == image.height && shape[axis] == image.width) return axis - 1;
  }
  return std::nullopt;
}

void Mask::open_npy() {
  const npy::Array array = npy::Array::parse(as_text(bytes_));
  const npy::Leaf& leaf = array.leaves[0];
  if (array.is_strided || !leaf.name.empty() || !leaf.is_as_stored() || leaf.is_text)
    throw BadRecord("it is no plain array of numbers", "save it in C order, and little-endian");
  bytes_ = bytes_.subspan(array.header.size());
  type_ = leaf.type;
  shape_.assign(array.shape.begin(), array.shape.end());
}

void Mask::open_array() {
  const Shape shape = shape_;
  const std::optional<std::size_t> axis = height_axis(shape, size_);
  if (!axis || bytes_of(type_, shape) != bytes_.size())
    throw BadRecord("it has other sides than its image", "store both at one size, in one type");
  axis_ = *axis;
  const std::size_t pixel_bytes = bytes_of(type_, shape.subspan(axis_ + 2));
  planes_ = {.data = bytes_.data(),
             .count = bytes_of(ElementType::uint8, shape.first(axis_)),
             .plane_step = pixel_bytes * size_.width * size_.height,
             .row_step = pixel_bytes * size_.width,
             .pixel_step = pixel_bytes,
             .kept_bytes = pixel_bytes};
}

Mask::Mask(const FieldValue& value, Dimensions image, Layout layout, bool is_turned)
    : bytes_(value.bytes),
      size_(image),
      type_(value.type),
      shape_(value.shape.begin(), value.shape.end()) {
  if (value.shape.size() > 1 || npy::looks_like_npy(as_text(bytes_))) {
    if (value.shape.size() <= 1) open_npy();
    open_array();
    return;
  }
  reader_ = open_image(value);
  if (is_turned) orientation_ = orientation_of(bytes_);
  size_ = Orientation(orientation_).upright(reader_->size());
  type_ = reader_->has_16_bits() ? ElementType::uint16 : ElementType::uint8;
  const std::uint32_t channels = reader_->stored_channels();
  axis_ = channels > 1 && layout == Layout::chw ? 1 : 0;
  shape_ = {0, 0};
  if (channels > 1) shape_.insert(axis_ == 1 ? shape_.begin() : shape_.end(), channels);
  planes_ = {.count = axis_ == 1 ? channels : 1,
             .plane_step = size_of(type_),
             .kept_bytes = (axis_ == 1 ? 1 : channels) * size_of(type_)};
}

std::vector<std::int64_t> Mask::shape_at(Dimensions size) const {
  std::vector<std::int64_t> shape = shape_;
  shape[axis_] = size.height;
  shape[axis_ + 1] = size.width;
  return shape;
}

void Mask::decode_png() {
  PngInput input(bytes_);
  input.read_header();
  FOREBAY_PNG(png_set_packing)(input.state);
  FOREBAY_PNG(png_set_swap)(input.state);
  const int passes = FOREBAY_PNG(png_set_interlace_handling)(input.state);
  FOREBAY_PNG(png_read_update_info)(input.state, input.info);
  planes_.row_step = FOREBAY_PNG(png_get_rowbytes)(input.state, input.info);
  decoded_.resize(planes_.row_step * reader_->size().height);
  const auto read_row = FOREBAY_PNG(png_read_row);
  for (int pass = 0; pass < passes; ++pass) {
    for (std::size_t start = 0; start < decoded_.size(); start += planes_.row_step)
      read_row(input.state, reinterpret_cast<png_bytep>(&decoded_[start]), nullptr);
  }
  planes_.pixel_step = planes_.row_step / reader_->size().width;
}

void Mask::decode() {
  if (is_png(bytes_)) {
    decode_png();
  } else {
    thread_local Picture picture;
    const auto [width, height] = reader_->size();
    reader_->read({0, 0, width, height}, 1, picture);
    const auto* const pixels = reinterpret_cast<const std::byte*>(picture.at(0, 0));
    decoded_.assign(pixels, pixels + picture.row_bytes() * height);
    planes_.row_step = picture.row_bytes();
    planes_.pixel_step = picture.pixel_bytes();
  }
  if (orientation_ != kUpright) turn();
  planes_.data = decoded_.data();
}

void Mask::turn() {
  std::vector<std::byte> turned;
  turned.reserve(decoded_.size());
  for (std::uint32_t y = 0; y < size_.height; ++y) {
    for (std::uint32_t x = 0; x < size_.width; ++x) {
      const auto [from_x, from_y] = Orientation(orientation_).stored_place(reader_->size(), x, y);
      const std::byte* const from =
          &decoded_[from_y * planes_.row_step + from_x * planes_.pixel_step];
      turned.insert(turned.end(), from, from + planes_.pixel_step);
    }
  }
  decoded_ = std::move(turned);
  planes_.row_step = planes_.pixel_step * size_.width;
}

void Mask::take(const View& view, std::byte* into) {
  if (reader_ && decoded_.empty()) decode();
  const auto& [across, down, interpolation] = view;
  const std::size_t pixel_bytes = planes_.kept_bytes;
  const std::size_t row_bytes = across.size() * pixel_bytes;
  if (across.size() > across.delivered || down.size() > down.delivered)
    fill_with_padding({into, planes_.count * down.size() * row_bytes}, type_);
  std::vector<std::size_t> columns(across.delivered);
  for (std::uint32_t x = 0; x < across.delivered; ++x)
    columns[across.is_mirrored ? across.delivered - 1 - x : x] =
        across.under(x) * planes_.pixel_step;

  for (std::size_t plane = 0; plane < planes_.count; ++plane) {
    for (std::uint32_t y = 0; y < down.delivered; ++y) {
      const std::byte* const from =
          planes_.data + plane * planes_.plane_step + down.under(y) * planes_.row_step;
      std::byte* to = into + (plane * down.size() + down.margin() + y) * row_bytes +
                      across.margin() * pixel_bytes;
      if (pixel_bytes == 1) {
        for (const std::size_t column : columns) *to++ = from[column];
      } else {
        for (const std::size_t column : columns) to = std::copy_n(from + column, pixel_bytes, to);
      }
    }
  }
}

}  // namespace forebay
