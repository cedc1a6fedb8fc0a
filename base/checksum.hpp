#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace forebay {

// XXH3, 64 bits. Stored files and their names depend on these values.
std::uint64_t checksum(std::span<const std::byte> bytes, std::uint64_t seed = 0);

inline std::uint64_t checksum(std::string_view text, std::uint64_t seed = 0) {
  return checksum(std::as_bytes(std::span(text.data(), text.size())), seed);
}

}  // namespace forebay
