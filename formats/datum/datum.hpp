#pragma once

#include "formats/fields/decoder.hpp"

namespace forebay {

// Caffe's Datum, as "data" and "label".
inline constexpr std::string_view kDatumDecoderName = "caffe-datum";
std::unique_ptr<Decoder> make_datum_decoder();
// Whether a record is a Datum whose channels are in Caffe's order, blue first.
bool is_bgr_datum(Bytes record);

namespace caffe {

// Field numbers of Datum in caffe.proto.
enum DatumTag : std::uint32_t { kChannels = 1, kHeight, kWidth, kData, kLabel, kFloats, kEncoded };

// Our own field, which Caffe passes over. `convert` sets it where it leaves the channels of an
// array in their order, since a Datum's are otherwise taken as blue, green, red.
inline constexpr std::uint32_t kIsRgb = 1001;

}  // namespace caffe
}  // namespace forebay
