#include "runtime/shrink/scaling.hpp"

#include "base/encoding.hpp"
#include "formats/fields/image_header.hpp"
#include "runtime/image/mask.hpp"
#include "runtime/image/png_writer.hpp"

namespace forebay {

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

void add_scaled_mask(std::size_t field, const FieldValue& value, Scaling scaling,
                     FieldWriter& out) {
  const bool is_array = value.shape.size() > 1;
  if (is_array ? !Mask::height_axis(value.shape, scaling.before) : is_utf8(as_text(value.bytes)))
    return out.add_copy(field, value.type, value.shape, value.bytes);
  if (!is_array &&
      (!looks_like_image(as_text(value.bytes)) || orientation_of(value.bytes) != kUpright))
    throw BadRecord("its mask is no upright image");
  Mask mask(value, scaling.before, Layout::hwc);
  const Dimensions size = scaling.of(mask.size());
  const std::vector<std::int64_t> shape = mask.shape_at(size);
  std::vector<std::byte> values(bytes_of(mask.type(), shape));
  mask.take(View::whole(mask.size(), size), values.data());
  if (is_array) return out.add_copy(field, mask.type(), shape, values);
  out.add_flat(field, ElementType::uint8,
               as_bytes(is_png(value.bytes) ? encode_png_like(value.bytes, values, size)
                                            : encode_png(values, size)));
}

}  // namespace forebay
