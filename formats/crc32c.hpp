#pragma once

#include <bit>
#include <cstdint>

#include "base/text.hpp"

namespace forebay {

// CRC-32C of `bytes`, following others whose CRC is `before`.
std::uint32_t crc32c(Bytes bytes, std::uint32_t before = 0);

// As TFRecord and LevelDB store it.
constexpr std::uint32_t masked(std::uint32_t crc) { return std::rotr(crc, 15) + 0xA282EAD8U; }

}  // namespace forebay
