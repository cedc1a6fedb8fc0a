#include "formats/crc32c.hpp"

#include <isa-l/crc.h>

#include "base/shared_library.hpp"
#include "base/units.hpp"

namespace forebay {

std::uint32_t crc32c(Bytes bytes, std::uint32_t before) {
  static const auto extend = FOREBAY_SYMBOL(SharedLibrary("libisal.so.2", "libisal2"), crc32_iscsi);
  // ISA-L only reads the buffer, and takes its size as an int.
  auto* const data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  std::uint32_t crc = ~before;
  for (std::size_t at = 0; at < bytes.size(); at += kGiB)
    crc = extend(data + at, static_cast<int>(std::min(kGiB, bytes.size() - at)), crc);
  return ~crc;
}

}  // namespace forebay
