#include "cache/resident_layout.hpp"

namespace forebay::resident {

std::optional<Contents> Contents::of(Bytes file, std::uint64_t key) {
  if (file.size() < kPageBytes) return std::nullopt;
  const Header header = *reinterpret_cast<const Header*>(file.data());
  if (header == Header{}) return Contents{};
  if (header != Header::of(key, header.slots) || header.slots > UINT32_MAX) return std::nullopt;
  Contents contents{header.slots};
  std::uint64_t end = table_bytes(header.slots);
  if (end > file.size()) return contents;  // Eviction has cut it so far.
  const auto* const entries = reinterpret_cast<const Entry*>(file.data() + sizeof(Header));
  for (const Entry entry : std::span(entries, header.slots)) {
    const std::uint64_t start = std::min(entry.end, std::exchange(end, entry.end));
    if (entry.seal != Entry::kUnsealed && end <= file.size())
      contents.blocks.push_back({entry.block, entry.seal, file.first(end).subspan(start)});
  }
  return contents;
}

}  // namespace forebay::resident
