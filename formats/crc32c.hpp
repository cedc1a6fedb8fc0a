#pragma once

#include <bit>
#include <cstdint>

#include "base/text.hpp"

namespace forebay {

// CRC-32C of `bytes`, continued from the CRC `before`. Throws Error if ISA-L is not installed.
std::uint32_t crc32c(Bytes bytes, std::uint32_t before = 0);

// A CRC as TFRecord and LevelDB store it.
constexpr std::uint32_t masked(std::uint32_t crc) { return std::rotr(crc, 15) + 0xA282EAD8U; }

}  // namespace forebay
