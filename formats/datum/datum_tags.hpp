#pragma once

#include <cstdint>

namespace forebay::caffe {

// Field numbers of Datum in caffe.proto.
enum DatumTag : std::uint32_t { kChannels = 1, kHeight, kWidth, kData, kLabel, kFloats, kEncoded };

// Our own field, which Caffe passes over. `convert` sets it where it leaves the channels of an
// array in their order, since a Datum's are otherwise taken as blue, green, red.
inline constexpr std::uint32_t kIsRgb = 1001;

}  // namespace forebay::caffe
