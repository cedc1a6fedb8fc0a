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

// Forebay's own field, which Caffe ignores. A Datum's channels are read as BGR, so `convert` sets
// this on arrays that it leaves in RGB.
inline constexpr std::uint32_t kIsRgb = 1001;

}  // namespace caffe
}  // namespace forebay
