#pragma once

#include <cstdint>

// Numbers that must not be taken for each other. Each converts to an integer, to index a table, but
// an integer becomes one only by a cast.
namespace forebay {

// A record's place in stored order: the id that users see.
enum RecordId : std::uint64_t {};
// A record's place in file order. In an LMDB, for example, the two orders differ.
enum Position : std::uint64_t {};
enum BlockId : std::uint32_t {};

constexpr BlockId& operator++(BlockId& block) { return block = BlockId(block + 1); }

// Blocks with a lower value are cached first. It is the fractional part of the block's number times
// the golden ratio, in 64 bits, so the cached blocks are spread evenly whatever the cache's size.
constexpr std::uint64_t cache_priority(BlockId block) { return block * 0x9E3779B97F4A7C15; }

}  // namespace forebay
