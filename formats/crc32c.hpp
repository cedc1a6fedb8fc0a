#pragma once

#include <isa-l/crc.h>

#include <bit>
#include <cstdint>

#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace forebay {

// CRC-32C of `bytes`, continued from the CRC `before`. Throws Error if ISA-L is not installed.
inline std::uint32_t crc32c(Bytes bytes, std::uint32_t before = 0) {
  static const auto extend = FOREBAY_SYMBOL(SharedLibrary("libisal.so.2", "libisal2"), crc32_iscsi);
  // ISA-L only reads the buffer, and takes its size as an int.
  auto* const data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  std::uint32_t crc = ~before;
  for (std::size_t at = 0; at < bytes.size(); at += kGiB)
    crc = extend(data + at, static_cast<int>(std::min(kGiB, bytes.size() - at)), crc);
  return ~crc;
}

// A CRC as TFRecord and LevelDB store it.
constexpr std::uint32_t masked(std::uint32_t crc) { return std::rotr(crc, 15) + 0xA282EAD8U; }

}  // namespace forebay
