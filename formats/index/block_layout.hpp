#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "formats/index/index.hpp"

namespace forebay {

// What a hard disk reads in the time of a seek.
inline constexpr std::uint64_t kBytesWorthASeek = 1'200'000;

// The unit of reading and caching: records that are neighbours in the file.
struct Block {
  std::uint64_t first_position;
  std::uint64_t records;
  std::uint64_t first_offset;  // Of its first record.
  std::uint64_t size_bytes;    // Of its extents together.
  std::uint32_t first_extent;
  std::uint32_t extent_count;
};

// Whole pages of the file, and where they start in their block's memory.
struct BlockExtent {
  Extent pages;
  std::uint64_t offset_in_block;
};

// How much the pages of a gathered block grow by a record, given where they end so far; and whether
// that takes a seek.
struct Growth {
  Growth(std::optional<std::uint64_t> end, Extent record) {
    const Extent pages = record.pages();
    seeks = !end || pages.offset > *end + 2 * kPageBytes;
    bytes = seeks ? pages.size : left_after(pages.end(), *end);
  }

  bool seeks;
  std::uint64_t bytes;
};

// A dataset cut into blocks, in file order: a pure function of the index and the block size.
// Resident sets are stored by it, so a change to the cut is a change to their format.
class BlockLayout {
 public:
  // No block exceeds `block_bytes`, except to hold one record that does.
  BlockLayout(const Index& index, std::uint64_t block_bytes);

  // The same cut, for records as they are found. Only the last block is still open.
  explicit BlockLayout(std::uint64_t block_bytes) : block_bytes_(block_bytes) {}
  void append(Extent extent, std::uint64_t records = 1);

  // Adds a block that holds some records a second time, wherever they lie, and returns its number.
  // They are in file order. Nothing may be appended after it.
  std::uint32_t gather(std::span<const Extent> records);

  [[nodiscard]] std::uint64_t records() const {
    return blocks_.empty() ? 0 : file_blocks().back().first_position + file_blocks().back().records;
  }

  [[nodiscard]] std::uint64_t block_bytes() const { return block_bytes_; }
  [[nodiscard]] std::span<const Block> blocks() const { return blocks_; }
  // Those that are not gathered, which come first.
  [[nodiscard]] std::span<const Block> file_blocks() const {
    return blocks().first(blocks_.size() - gathered_);
  }
  [[nodiscard]] std::span<const BlockExtent> extents(const Block& block) const {
    return std::span(extents_).subspan(block.first_extent, block.extent_count);
  }
  [[nodiscard]] std::vector<std::uint64_t> block_sizes() const;
  // Of the file blocks.
  [[nodiscard]] std::uint64_t total_bytes() const { return total_bytes_; }
  [[nodiscard]] std::uint64_t largest_block_bytes() const { return largest_block_bytes_; }
  [[nodiscard]] std::uint64_t extent_count() const { return extents_.size(); }

  // The number of the file block that holds the record at this file offset.
  [[nodiscard]] std::uint32_t block_at(std::uint64_t offset) const;

  // Likewise, if any block holds that offset.
  [[nodiscard]] std::optional<std::uint32_t> find_block(std::uint64_t offset) const;

  // Where, in its block's memory, the record at this file offset starts.
  [[nodiscard]] std::uint64_t offset_in(const Block& block, std::uint64_t offset) const {
    const BlockExtent* extent = &extents_[block.first_extent];
    if (block.extent_count > 1) {
      extent = std::partition_point(extent + 1, extent + block.extent_count,
                                    [&](const BlockExtent& e) { return e.pages.offset <= offset; });
      --extent;
    }
    return extent->offset_in_block + (offset - extent->pages.offset);
  }

 private:
  std::uint64_t block_bytes_;
  std::vector<Block> blocks_;
  std::vector<BlockExtent> extents_;
  std::size_t gathered_ = 0;
  std::uint64_t total_bytes_ = 0;
  std::uint64_t largest_block_bytes_ = 0;
};

}  // namespace forebay
