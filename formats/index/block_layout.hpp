#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "formats/index/index.hpp"
#include "formats/index/record_table.hpp"

namespace forebay {

// What a hard disk reads in the time of a seek.
inline constexpr std::uint64_t kBytesWorthASeek = 1'200'000;

// The unit of reading and caching. A file block has records that are neighbours in the file. An
// extra block holds chosen records a second time, wherever they lie.
struct Block {
  Position first_position;  // Of a file block.
  std::uint64_t records;
  std::uint64_t first_offset;  // Of its first record.
  std::uint64_t record_bytes;  // Of its records together.
  std::uint64_t source_bytes;  // Of its extents together. Orders depend on this size alone.
  std::uint64_t read_bytes;    // What making it reads from storage.
  std::uint64_t cached_bytes;  // The room that it is expected to take, in whole pages.
  std::uint64_t likely_bytes;  // 0, unless only a sample tells its size. `cached_bytes` has slack.
  std::uint32_t first_extent;
  std::uint32_t extent_count : 31;
  std::uint32_t has_table : 1;  // It is cached as a RecordTable and records, not as its extents.
};

// What a sample suggests of the records of one block.
struct SizeGuess {
  double bytes;   // Of all of them.
  double spread;  // The standard deviation of one, as a share of its size.
};

// Whole pages of the source, and where they start in their block's memory.
struct BlockExtent {
  Extent pages;
  std::uint64_t offset_in_block;
};

// How much the pages of an extra block grow by a record, given where they end so far; and whether
// the record takes a seek.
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
// Resident sets and resume states depend on it, so a change to the cut changes their formats.
class BlockLayout {
 public:
  // Ascending positions, in memory that outlives the layout.
  using Positions = std::span<const std::uint32_t>;

  // No block exceeds `block_bytes`, except to hold one record or one frame that does.
  BlockLayout(const Index& index, std::uint64_t block_bytes);

  // The same cut, for records as they are found. Only the last block is still open.
  explicit BlockLayout(std::uint64_t block_bytes) : block_bytes_(block_bytes) {}
  void append(Extent extent, std::uint64_t records = 1) {
    append(extent, records, Cut::by_size);
    pieces_ += records;
  }

  // Adds an extra block. No record may be appended after it.
  BlockId add_extra(const Index& index, std::vector<Positions> records);
  // For a Producer: the block will have a RecordTable, and take about `bytes`.
  void expect_table(BlockId block, std::uint64_t bytes) {
    blocks_[block].has_table = 1;
    blocks_[block].cached_bytes = round_up(bytes);
  }
  // Likewise, for every block or for none.
  void expect_table(BlockId block, SizeGuess guess);
  void expect_reads(BlockId block, std::uint64_t bytes) { blocks_[block].read_bytes = bytes; }

  // What no block can divide: the frames, and the records that are in none.
  [[nodiscard]] std::uint64_t pieces() const { return pieces_; }
  [[nodiscard]] bool has_frames() const { return has_frames_; }
  [[nodiscard]] std::uint64_t records() const {
    return blocks_.empty() ? 0 : file_blocks().back().first_position + file_blocks().back().records;
  }
  [[nodiscard]] std::uint64_t block_bytes() const { return block_bytes_; }
  [[nodiscard]] std::uint64_t size() const { return blocks_.size(); }
  [[nodiscard]] const Block& operator[](BlockId block) const { return blocks_[block]; }
  [[nodiscard]] std::span<const Block> blocks() const { return blocks_; }
  // They come before the extra blocks.
  [[nodiscard]] std::span<const Block> file_blocks() const {
    return blocks().first(blocks_.size() - extra_.size());
  }
  [[nodiscard]] bool is_extra(BlockId block) const { return block >= file_blocks().size(); }
  [[nodiscard]] std::span<const BlockExtent> extents(BlockId block) const {
    return std::span(extents_).subspan(blocks_[block].first_extent, blocks_[block].extent_count);
  }
  // A checksum of an extra block's ids; 0 for a file block.
  [[nodiscard]] std::uint64_t digest_of(BlockId block) const {
    return is_extra(block) ? extra_[block - file_blocks().size()].digest : 0;
  }
  // In file order.
  [[nodiscard]] std::vector<RecordId> records_in(BlockId block, const Index& index) const;
  // By block.
  [[nodiscard]] std::vector<std::uint64_t> cached_sizes() const;
  // The same, but without the slack of sampled sizes: what each would take if it stayed.
  [[nodiscard]] std::vector<std::uint64_t> slot_sizes() const;
  [[nodiscard]] std::uint64_t slot_bytes(BlockId block) const {
    return has_sampled_sizes() ? blocks_[block].likely_bytes : blocks_[block].cached_bytes;
  }
  [[nodiscard]] bool has_sampled_sizes() const { return blocks_[0].likely_bytes > 0; }
  [[nodiscard]] std::uint64_t largest_cached_bytes() const;
  // Of the file blocks.
  [[nodiscard]] std::uint64_t source_bytes() const { return source_bytes_; }
  [[nodiscard]] std::uint64_t extent_count() const { return extents_.size(); }

  [[nodiscard]] BlockId block_of(Position position) const {
    const std::span<const Block> all = file_blocks();
    return BlockId(std::ranges::upper_bound(all, position, {}, &Block::first_position) -
                   all.begin() - 1);
  }
  // The file block that holds the record at this offset of the source.
  [[nodiscard]] BlockId block_at(std::uint64_t offset) const;
  // The file block whose pages hold this offset; nullopt if the offset lies in a gap.
  [[nodiscard]] std::optional<BlockId> find_block(std::uint64_t offset) const;

  // The bytes of a record of the block, which lies at `data`. `extent` is the record's.
  [[nodiscard]] Bytes find_record(BlockId id, const std::byte* data, RecordId record,
                                  Extent extent) const {
    const Block& block = blocks_[id];
    if (block.has_table != 0) return RecordTable::find(data, block.records, record);
    const BlockExtent* holder = &extents_[block.first_extent];
    if (block.extent_count > 1) {
      holder = std::partition_point(
          holder + 1, holder + block.extent_count,
          [&](const BlockExtent& e) { return e.pages.offset <= extent.offset; });
      --holder;
    }
    return {data + holder->offset_in_block + (extent.offset - holder->pages.offset), extent.size};
  }

 private:
  struct Extra {
    std::vector<Positions> records;
    std::uint64_t digest = 0;
  };

  // Whether a block starts with the next record.
  enum class Cut { by_size, never, always };

  void append(Extent extent, std::uint64_t records, Cut cut);
  void start_block(Position first_position, std::uint64_t first_offset);
  // Adds `bytes` to the last block: to its last extent, or as a new one at `offset`.
  void grow_block(std::optional<std::uint64_t> offset, std::uint64_t bytes);

  std::uint64_t block_bytes_;
  std::vector<Block> blocks_;
  std::vector<BlockExtent> extents_;
  std::vector<Extra> extra_;
  std::uint64_t source_bytes_ = 0;
  std::uint64_t pieces_ = 0;
  bool has_frames_ = false;
};

}  // namespace forebay
