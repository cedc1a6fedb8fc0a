#include "formats/crc32c.hpp"

#include "formats/fields/element_type.hpp"

namespace forebay {
namespace {

constexpr auto kCrcOfByte = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1U ^ (crc % 2 == 1 ? 0x82F63B78U : 0);
    table[byte] = crc;
  }
  return table;
}();

#ifdef __x86_64__
[[gnu::target("sse4.2")]] std::uint32_t add_words(std::uint32_t before, Bytes words) {
  std::uint64_t crc = before;
  for (std::size_t at = 0; at < words.size(); at += 8)
    crc = __builtin_ia32_crc32di(crc, load<std::uint64_t>(&words[at]));
  return static_cast<std::uint32_t>(crc);
}
#endif

}  // namespace

std::uint32_t crc32c(Bytes bytes, std::uint32_t before) {
  std::uint32_t crc = ~before;
#ifdef __x86_64__
  static const bool has_instruction = __builtin_cpu_supports("sse4.2");
  if (has_instruction) {
    crc = add_words(crc, bytes.first(bytes.size() / 8 * 8));
    bytes = bytes.last(bytes.size() % 8);
  }
#endif
  for (const std::byte byte : bytes)
    crc = crc >> 8U ^ kCrcOfByte[(crc ^ static_cast<std::uint32_t>(byte)) & 0xFFU];
  return ~crc;
}

}  // namespace forebay
