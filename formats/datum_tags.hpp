#pragma once

#include <cstdint>

namespace forebay::caffe {

// Field numbers of Datum in caffe.proto.
enum DatumTag : std::uint32_t { kChannels = 1, kHeight, kWidth, kData, kLabel, kFloats, kEncoded };

}  // namespace forebay::caffe
