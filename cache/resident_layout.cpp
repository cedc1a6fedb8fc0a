#include "cache/resident_layout.hpp"

namespace forebay::resident {

std::optional<Contents> Contents::of(Bytes file, std::uint64_t key) {
  if (file.size() < kPageBytes) return std::nullopt;
  const Header header = *reinterpret_cast<const Header*>(file.data());
  if (header == Header{}) return Contents{};
  if (header != Header::of(key, header.slots) || header.slots > UINT32_MAX) return std::nullopt;
  Contents contents{header.slots};
  if (table_bytes(header.slots) > file.size()) return contents;  // Eviction has cut it so far.
  const auto* const entries = reinterpret_cast<const Entry*>(file.data() + kEntriesOffset);
  for (const Entry entry : std::span(entries, header.slots)) {
    if (entry.seal == Entry::kUnsealed || entry.end > file.size()) continue;
    const Bytes bytes = file.first(entry.end).subspan(std::min(entry.start, entry.end));
    contents.blocks.push_back({entry.block, entry.seal, bytes});
  }
  return contents;
}

}  // namespace forebay::resident
