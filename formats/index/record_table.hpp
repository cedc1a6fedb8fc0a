#pragma once

#include <algorithm>
#include <span>

#include "base/ensure.hpp"
#include "base/ids.hpp"
#include "base/text.hpp"

namespace forebay {

// The start of a produced block: where each of its records lies in it, sorted by id.
// docs/stored-formats.md has the layout.
class RecordTable {
 public:
  struct Entry {
    RecordId id;
    std::uint32_t offset;  // In the block.
    std::uint32_t size;
  };
  static_assert(sizeof(Entry) == 16);

  static constexpr std::uint64_t kLargestBlockBytes = ~std::uint32_t{0};
  static constexpr std::uint64_t bytes_for(std::uint64_t records) {
    return records * sizeof(Entry);
  }

  // `block` has a table of so many `records`, and `id` is among them.
  static Bytes find(const std::byte* block, std::uint64_t records, RecordId id) {
    const std::span entries(reinterpret_cast<const Entry*>(block), records);
    // Most blocks have consecutive ids.
    auto entry =
        entries.begin() + static_cast<std::ptrdiff_t>(std::min(id - entries[0].id, records - 1));
    if (entry->id != id) entry = std::ranges::lower_bound(entries, id, {}, &Entry::id);
    ensure(entry != entries.end() && entry->id == id, "a record is in its block's table");
    return {block + entry->offset, entry->size};
  }

  // Writes a block of so many records, which may come in any order. Once they overflow the room, it
  // only counts their bytes.
  class Writer {
   public:
    Writer(std::span<std::byte> room, std::uint64_t records)
        : room_(room), size_bytes_(bytes_for(records)) {}

    // A record may come in several pieces, one after the other.
    void add(RecordId id, Bytes piece) {
      const std::uint64_t offset = std::exchange(size_bytes_, size_bytes_ + piece.size());
      if (size_bytes_ > room_.size()) return;
      std::ranges::copy(piece, room_.data() + offset);
      if (added_ == 0 || entries()[added_ - 1].id != id)
        entries()[added_++] = {id, static_cast<std::uint32_t>(offset), 0};
      entries()[added_ - 1].size += static_cast<std::uint32_t>(piece.size());
    }

    // Returns the size that the block has, or would have.
    std::uint64_t finish() {
      ensure(size_bytes_ <= kLargestBlockBytes, "a produced block is under 4 GiB");
      if (size_bytes_ > room_.size()) return size_bytes_;
      std::ranges::sort(entries(), entries() + added_, {}, &Entry::id);
      // So that a block's bytes, and its checksum, are the same whoever makes it.
      std::ranges::fill(room_.subspan(size_bytes_), std::byte{0});
      return size_bytes_;
    }

   private:
    [[nodiscard]] Entry* entries() const { return reinterpret_cast<Entry*>(room_.data()); }

    std::span<std::byte> room_;
    std::uint64_t size_bytes_;
    std::size_t added_ = 0;
  };
};

}  // namespace forebay
