#include "formats/index/block_layout.hpp"

#include <algorithm>

namespace forebay {
namespace {

// A shorter gap, such as a few of a tree's own pages, is cheaper to read and hold than to skip.
constexpr std::uint64_t kLongestGapBytes = 64 * kKiB;

}  // namespace

BlockLayout::BlockLayout(const Index& index, std::uint64_t block_bytes) : BlockLayout(block_bytes) {
  index.sweep([&](Extent first, std::uint64_t count) {
    append(first);
    for (std::uint64_t done = 1; done < count;) {
      // As many as the block can still take, as if they were one.
      const std::uint64_t offset = first.offset + done * first.size;
      const std::uint64_t limit = extents_.back().pages.end() +
                                  round_down(left_after(block_bytes, blocks_.back().size_bytes));
      const std::uint64_t rows =
          std::clamp<std::uint64_t>((limit - offset) / first.size, 1, count - done);
      append({offset, rows * first.size}, rows);
      done += rows;
    }
  });
  blocks_.shrink_to_fit();
  extents_.shrink_to_fit();
}

void BlockLayout::append(Extent extent, std::uint64_t records) {
  const Extent pages = extent.pages();
  bool joins = !blocks_.empty() && pages.offset <= extents_.back().pages.end() + kLongestGapBytes;
  std::uint64_t growth = joins ? pages.end() - extents_.back().pages.end() : pages.size;
  if (blocks_.empty() || (growth > 0 && blocks_.back().size_bytes + growth > block_bytes_)) {
    blocks_.push_back(
        {this->records(), 0, extent.offset, 0, static_cast<std::uint32_t>(extents_.size()), 0});
    joins = false;
    growth = pages.size;
  }

  Block& block = blocks_.back();
  if (!joins) {
    extents_.push_back({{pages.offset, 0}, block.size_bytes});
    ++block.extent_count;
  }
  extents_.back().pages.size += growth;
  block.size_bytes += growth;
  block.records += records;
  total_bytes_ += growth;
  largest_block_bytes_ = std::max(largest_block_bytes_, block.size_bytes);
}

std::uint32_t BlockLayout::gather(std::span<const Extent> records) {
  Block block{0, records.size(), records[0].offset, 0, static_cast<std::uint32_t>(extents_.size()),
              0};
  for (const Extent& record : records) {
    const Growth growth(
        block.extent_count > 0 ? std::optional(extents_.back().pages.end()) : std::nullopt, record);
    if (growth.seeks) {
      extents_.push_back({{record.pages().offset, 0}, block.size_bytes});
      ++block.extent_count;
    }
    extents_.back().pages.size += growth.bytes;
    block.size_bytes += growth.bytes;
  }
  largest_block_bytes_ = std::max(largest_block_bytes_, block.size_bytes);
  blocks_.push_back(block);
  ++gathered_;
  return static_cast<std::uint32_t>(blocks_.size() - 1);
}

std::vector<std::uint64_t> BlockLayout::block_sizes() const {
  std::vector<std::uint64_t> sizes;
  sizes.reserve(blocks_.size());
  for (const Block& block : blocks_) sizes.push_back(block.size_bytes);
  return sizes;
}

std::uint32_t BlockLayout::block_at(std::uint64_t offset) const {
  const std::span<const Block> all = file_blocks();
  const auto after = std::partition_point(
      all.begin(), all.end(), [&](const Block& block) { return block.first_offset <= offset; });
  return static_cast<std::uint32_t>(after - all.begin() - 1);
}

std::optional<std::uint32_t> BlockLayout::find_block(std::uint64_t offset) const {
  if (offset < blocks_.front().first_offset) return std::nullopt;
  const std::uint32_t block = block_at(offset);
  const std::span<const BlockExtent> all = extents(blocks_[block]);
  const auto extent = std::partition_point(
      all.begin(), all.end(), [&](const BlockExtent& e) { return e.pages.end() <= offset; });
  if (extent == all.end() || offset < extent->pages.offset) return std::nullopt;
  return block;
}

}  // namespace forebay
