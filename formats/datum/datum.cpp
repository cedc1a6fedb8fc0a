#include "formats/datum/datum.hpp"

#include "formats/fields/wire.hpp"

namespace forebay {
namespace {

using namespace caffe;
using protozero::pbf_wire_type;
using protozero::tag_and_type;

enum Field : std::size_t { kDataField, kLabelField };

struct Datum {
  std::array<std::int64_t, 3> shape{};
  protozero::data_view data;
  std::size_t float_count = 0;
  std::int64_t label = 0;
  bool encoded = false;
  bool is_rgb = false;
};

// Stricter than protobuf, because other messages, and some plain text, also parse as a Datum: known
// fields must have their own wire types, and there must be both content and something about it.
std::optional<Datum> parse(Bytes record) try {
  Datum datum;
  bool has_content = false;
  bool has_description = false;
  for (protozero::pbf_reader message = wire::read(as_text(record)); message.next();) {
    const protozero::pbf_tag_type tag = message.tag();
    switch (message.tag_and_type()) {
      case tag_and_type(kChannels, pbf_wire_type::varint):
      case tag_and_type(kHeight, pbf_wire_type::varint):
      case tag_and_type(kWidth, pbf_wire_type::varint):
        datum.shape[tag - kChannels] = message.get_int32();
        break;
      case tag_and_type(kLabel, pbf_wire_type::varint):
        datum.label = message.get_int32();
        break;
      case tag_and_type(kEncoded, pbf_wire_type::varint):
        datum.encoded = message.get_uint64() != 0;
        break;
      case tag_and_type(kData, pbf_wire_type::length_delimited):
        datum.data = message.get_view();
        break;
      case tag_and_type(kFloats, pbf_wire_type::fixed32):
        message.skip();
        ++datum.float_count;
        break;
      case tag_and_type(kFloats, pbf_wire_type::length_delimited): {
        const std::size_t packed_bytes = message.get_view().size();
        if (packed_bytes % sizeof(float) != 0) return std::nullopt;
        datum.float_count += packed_bytes / sizeof(float);
        break;
      }
      default:
        if (tag <= kEncoded) return std::nullopt;
        datum.is_rgb |= tag == kIsRgb;
        message.skip();
        continue;
    }
    (tag == kData || tag == kFloats ? has_content : has_description) = true;
  }
  if (!has_content || !has_description) return std::nullopt;
  return datum;
} catch (const protozero::exception&) {
  return std::nullopt;
}

bool shape_holds(const std::array<std::int64_t, 3>& shape, std::int64_t count) {
  std::int64_t product = 0;
  return shape[0] > 0 && shape[1] > 0 && shape[2] > 0 &&
         !__builtin_mul_overflow(shape[0] * shape[1], shape[2], &product) && product == count;
}

class DatumDecoder final : public Decoder {
 public:
  DatumDecoder()
      : Decoder(kDatumDecoderName, {{"data", 0, 1}, {"label", sizeof(std::int64_t)}},
                Basis::sample) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    const std::optional<Datum> datum = parse(record.bytes);
    if (!datum) {
      throw BadRecord("it is not a Caffe Datum, as the records sampled were",
                      "mend it, set `raw` to get every record's stored bytes");
    }

    const bool floats = datum->data.empty() && datum->float_count > 0;
    const ElementType type = floats ? ElementType::float32 : ElementType::uint8;
    const std::size_t count = floats ? datum->float_count : datum->data.size();
    // An image file, or content that the stated shape does not describe, goes out flat.
    const std::array flat{static_cast<std::int64_t>(count)};
    std::span<const std::int64_t> shape = flat;
    if (!datum->encoded && shape_holds(datum->shape, flat[0])) shape = datum->shape;

    if (floats) {
      std::byte* to = out.add(kDataField, type, shape, count * size_of(type));
      wire::copy_numbers<float>(as_text(record.bytes), kFloats, to);
    } else {
      out.add_copy(kDataField, type, shape, std::as_bytes(std::span(datum->data.data(), count)));
    }
    out.add_integer(kLabelField, datum->label);
    return record.bytes.size();
  }
};

}  // namespace

std::unique_ptr<Decoder> make_datum_decoder() { return std::make_unique<DatumDecoder>(); }

bool is_bgr_datum(Bytes record) {
  const std::optional<Datum> datum = parse(record);
  return datum && !datum->is_rgb;
}

}  // namespace forebay
