#pragma once

#include "formats/crc32c.hpp"
#include "formats/fields/decoder.hpp"

namespace forebay::tfrecord {

// A record is a length, the length's CRC, the data, and the data's CRC.
inline constexpr std::uint64_t kLengthBytes = 8;
inline constexpr std::uint64_t kCrcBytes = 4;
inline constexpr std::uint64_t kFrontBytes = kLengthBytes + kCrcBytes;

// Whether `bytes` end with the CRC of the rest.
inline bool ends_with_crc(Bytes bytes) {
  return masked(crc32c(bytes.first(bytes.size() - kCrcBytes))) ==
         load<std::uint32_t>(bytes.last(kCrcBytes).data());
}

inline Bytes checked_data(Bytes framed, std::vector<std::byte>& /*spare*/) {
  if (framed.size() < kFrontBytes + kCrcBytes || !ends_with_crc(framed.subspan(kFrontBytes)))
    throw BadRecord("its data fails its CRC", "restore the file from a copy");
  return framed.subspan(kFrontBytes, framed.size() - kFrontBytes - kCrcBytes);
}

}  // namespace forebay::tfrecord
