#include "formats/fields/element_type.hpp"

#include <cmath>

namespace forebay {
namespace {

double half_to_double(std::uint16_t bits) {
  const int exponent = bits >> 10U & 0x1F;
  const int fraction = bits & 0x3FF;
  double size = std::ldexp(exponent == 0 ? 2 * fraction : 0x400 + fraction, exponent - 25);
  if (exponent == 0x1F) size = fraction == 0 ? HUGE_VAL : std::nan("");
  return (bits & 0x8000U) != 0 ? -size : size;
}

std::uint64_t load_bits(const std::byte* data, std::size_t size_bytes) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, data, size_bytes);
  return bits;
}

std::int64_t load_signed(const std::byte* data, std::size_t size_bytes) {
  const std::size_t spare_bits = 64 - 8 * size_bytes;
  return static_cast<std::int64_t>(load_bits(data, size_bytes) << spare_bits) >> spare_bits;
}

}  // namespace

double load_real(ElementType type, const std::byte* data) {
  const auto& [name, kind, size_bytes] = traits_of(type);
  if (kind == 'i') return static_cast<double>(load_signed(data, size_bytes));
  if (kind == 'u' || kind == 'b') return static_cast<double>(load_bits(data, size_bytes));
  const std::size_t real_bytes = kind == 'c' ? size_bytes / 2 : size_bytes;
  if (real_bytes == 2) return half_to_double(load<std::uint16_t>(data));
  return real_bytes == 4 ? load<float>(data) : load<double>(data);
}

std::optional<std::int64_t> load_whole(ElementType type, const std::byte* data) {
  const auto& [name, kind, size_bytes] = traits_of(type);
  if (kind == 'i') return load_signed(data, size_bytes);
  if (kind == 'u' || kind == 'b') {
    const auto whole = static_cast<std::int64_t>(load_bits(data, size_bytes));
    return whole >= 0 ? std::optional(whole) : std::nullopt;
  }
  const double real = load_real(type, data);
  if (kind == 'c' || real != std::trunc(real) || std::abs(real) >= 0x1p63) return std::nullopt;
  return static_cast<std::int64_t>(real);
}

}  // namespace forebay
