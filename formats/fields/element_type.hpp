#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "forebay/batch.hpp"

namespace forebay {

struct ElementTraits {
  std::string_view name;  // NumPy's.
  char kind;              // NumPy's: b, i, u, f or c.
  std::size_t size_bytes;
};

// In the order of ElementType.
inline constexpr auto kElementTraits = std::to_array<ElementTraits>({{"uint8", 'u', 1},
                                                                     {"int64", 'i', 8},
                                                                     {"float32", 'f', 4},
                                                                     {"bool", 'b', 1},
                                                                     {"int8", 'i', 1},
                                                                     {"int16", 'i', 2},
                                                                     {"int32", 'i', 4},
                                                                     {"uint16", 'u', 2},
                                                                     {"uint32", 'u', 4},
                                                                     {"uint64", 'u', 8},
                                                                     {"float16", 'f', 2},
                                                                     {"float64", 'f', 8},
                                                                     {"complex64", 'c', 8},
                                                                     {"complex128", 'c', 16}});

constexpr const ElementTraits& traits_of(ElementType type) {
  return kElementTraits[static_cast<std::size_t>(type)];
}
constexpr std::size_t size_of(ElementType type) { return traits_of(type).size_bytes; }
constexpr std::string_view name_of(ElementType type) { return traits_of(type).name; }
constexpr std::optional<ElementType> element_named(std::string_view name) {
  for (std::size_t type = 0; type < kElementTraits.size(); ++type) {
    if (kElementTraits[type].name == name) return static_cast<ElementType>(type);
  }
  return std::nullopt;
}

// The element at `data`, which may be unaligned, as a double. A complex number gives its real part.
double load_real(ElementType type, const std::byte* data);
// The element at `data`, if it is a whole number that fits an int64.
std::optional<std::int64_t> load_whole(ElementType type, const std::byte* data);

// A little-endian number from a place that may be unaligned.
template <class Number>
Number load(const void* from) {
  Number number;
  std::memcpy(&number, from, sizeof number);
  return number;
}

}  // namespace forebay
