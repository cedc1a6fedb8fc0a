#pragma once

#include <array>
#include <optional>
#include <utility>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

// How a resident set lies in its file. docs/stored-formats.md describes it.
namespace forebay::resident {

struct Header {
  static Header of(std::uint64_t key, std::uint64_t slots) {
    return {{'F', 'B', 'Y', 'B', 'L', 'O', 'C', 'K'}, 3, key, slots};
  }
  bool operator==(const Header&) const = default;

  std::array<char, 8> magic;
  std::uint64_t version;
  std::uint64_t key;
  std::uint64_t slots;
};
static_assert(sizeof(Header) == 32);

// If the blocks' sizes are sampled, this word says where the room that is free starts.
inline constexpr std::uint64_t kCursorOffset = sizeof(Header);
inline constexpr std::uint64_t kEntriesOffset = 64;

// One for each slot. None straddles a cache line.
struct Entry {
  static constexpr std::uint64_t kUnsealed = 0;

  // Unsealed.
  static Entry of(std::uint32_t block, std::uint64_t start, std::uint64_t end) {
    const std::array place{start, end};
    return {kUnsealed, start, end, block,
            static_cast<std::uint32_t>(checksum(std::as_bytes(std::span(place)), block))};
  }
  // Whether it has a place that is not damaged.
  [[nodiscard]] bool is_placed() const {
    return start < end && check == of(block, start, end).check;
  }

  std::uint64_t seal;
  std::uint64_t start;  // In the file.
  std::uint64_t end;
  std::uint32_t block;
  std::uint32_t check;  // Of those three.
};
static_assert(sizeof(Entry) == 32);

// The size of what comes before the blocks.
constexpr std::uint64_t table_bytes(std::uint64_t slots) {
  return round_up(kEntriesOffset + slots * sizeof(Entry));
}

// Seeded, so that the right bytes of another block or dataset do not pass.
inline std::uint64_t seal_of(Bytes block, std::uint64_t key, std::uint64_t number) {
  return std::max(Entry::kUnsealed + 1, checksum(block, key + number));
}

// A sealed block, as the file alone shows it.
struct SealedBlock {
  [[nodiscard]] bool is_intact(std::uint64_t key) const {
    return seal == seal_of(bytes, key, block);
  }

  std::uint64_t block;
  std::uint64_t seal;
  Bytes bytes;
};

struct Contents {
  // nullopt unless `file` is a resident set of this version, for this `key`.
  static std::optional<Contents> of(Bytes file, std::uint64_t key);

  std::uint64_t slots = 0;  // In the file or past its end.
  std::vector<SealedBlock> blocks{};
};

}  // namespace forebay::resident
