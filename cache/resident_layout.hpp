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
    return {{'F', 'B', 'Y', 'B', 'L', 'O', 'C', 'K'}, 2, key, slots};
  }
  bool operator==(const Header&) const = default;

  std::array<char, 8> magic;
  std::uint64_t version;
  std::uint64_t key;
  std::uint64_t slots;
};
static_assert(sizeof(Header) == 32);

// One for each slot follows the header.
struct Entry {
  static constexpr std::uint64_t kUnsealed = 0;

  std::uint64_t seal;
  std::uint64_t end;  // In the file.
  std::uint64_t block;
};
static_assert(sizeof(Entry) == 24);

// The size of what comes before the blocks.
constexpr std::uint64_t table_bytes(std::uint64_t slots) {
  return round_up(sizeof(Header) + slots * sizeof(Entry));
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
