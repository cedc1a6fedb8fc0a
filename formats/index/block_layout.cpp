#include "formats/index/block_layout.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/checksum.hpp"

namespace forebay {
namespace {

// A shorter gap, such as a few of a tree's own pages, is cheaper to read and hold than to skip.
constexpr std::uint64_t kLongestGapBytes = 64 * kKiB;

}  // namespace

BlockLayout::BlockLayout(const Index& index, std::uint64_t block_bytes) : BlockLayout(block_bytes) {
  std::span<const Frame> frames = index.frames();
  has_frames_ = !frames.empty();
  const Frame* entered = nullptr;
  index.sweep([&](Extent first, std::uint64_t count) {
    for (std::uint64_t done = 0, rows = 1; done < count; done += rows) {
      // Appends as many rows as the frame has, or as the block can still take, as one extent.
      const std::uint64_t offset = first.offset + done * first.size;
      const auto rows_before = [&](std::uint64_t limit) {
        return std::clamp<std::uint64_t>((limit - offset) / std::max<std::uint64_t>(first.size, 1),
                                         1, count - done);
      };
      while (!frames.empty() && frames[0].extent.end() <= offset) frames = frames.subspan(1);
      if (!frames.empty() && frames[0].extent.offset <= offset) {
        const std::uint64_t end = frames[0].extent.end();
        const bool enters = std::exchange(entered, frames.data()) != frames.data();
        const bool fits =
            blocks_.empty() || blocks_.back().source_bytes + end - offset <= block_bytes;
        rows = rows_before(end);
        append({offset, rows * first.size}, rows, enters && !fits ? Cut::always : Cut::never);
        pieces_ += enters ? 1 : 0;
        continue;
      }
      rows = done == 0
                 ? 1
                 : rows_before(extents_.back().pages.end() +
                               round_down(left_after(block_bytes, blocks_.back().source_bytes)));
      append({offset, rows * first.size}, rows);
    }
  });
  blocks_.shrink_to_fit();
  extents_.shrink_to_fit();
}

void BlockLayout::start_block(Position first_position, std::uint64_t first_offset) {
  blocks_.push_back({first_position, 0, first_offset, 0, 0, 0, 0, 0,
                     static_cast<std::uint32_t>(extents_.size()), 0, 0});
}

void BlockLayout::grow_block(std::optional<std::uint64_t> offset, std::uint64_t bytes) {
  Block& block = blocks_.back();
  if (offset) {
    extents_.push_back({{*offset, 0}, block.source_bytes});
    ++block.extent_count;
  }
  extents_.back().pages.size += bytes;
  block.cached_bytes = block.read_bytes = block.source_bytes += bytes;
}

void BlockLayout::append(Extent extent, std::uint64_t records, Cut cut) {
  const Extent pages = extent.pages();
  bool joins = !blocks_.empty() && pages.offset <= extents_.back().pages.end() + kLongestGapBytes;
  std::uint64_t growth = joins ? pages.end() - extents_.back().pages.end() : pages.size;
  if (blocks_.empty() || cut == Cut::always ||
      (cut == Cut::by_size && growth > 0 && blocks_.back().source_bytes + growth > block_bytes_)) {
    start_block(Position{this->records()}, extent.offset);
    joins = false;
    growth = pages.size;
  }
  grow_block(joins ? std::nullopt : std::optional(pages.offset), growth);
  blocks_.back().records += records;
  blocks_.back().record_bytes += extent.size;
  source_bytes_ += growth;
}

BlockId BlockLayout::add_extra(const Index& index, std::vector<Positions> records) {
  const auto block = BlockId(size());
  start_block({}, 0);
  extra_.push_back({std::move(records)});
  const std::vector<RecordId> ids = records_in(block, index);
  extra_.back().digest = checksum(std::as_bytes(std::span(ids)));
  std::optional<std::uint64_t> end;
  for (const RecordId id : ids) {
    const Extent record = index.extent(id);
    if (blocks_.back().records++ == 0) blocks_.back().first_offset = record.offset;
    blocks_.back().record_bytes += record.size;
    const Growth growth(end, record);
    grow_block(growth.seeks ? std::optional(record.pages().offset) : std::nullopt, growth.bytes);
    end = extents_.back().pages.end();
  }
  return block;
}

std::vector<RecordId> BlockLayout::records_in(BlockId block, const Index& index) const {
  std::vector<std::uint64_t> positions;
  if (is_extra(block)) {
    for (const Positions some : extra_[block - file_blocks().size()].records)
      positions.insert(positions.end(), some.begin(), some.end());
    std::ranges::sort(positions);
  } else {
    positions.resize(blocks_[block].records);
    std::iota(positions.begin(), positions.end(), std::uint64_t{blocks_[block].first_position});
  }
  std::vector<RecordId> ids;
  ids.reserve(positions.size());
  for (const std::uint64_t position : positions) ids.push_back(index.id_at(Position{position}));
  return ids;
}

std::vector<std::uint64_t> BlockLayout::cached_sizes() const {
  std::vector<std::uint64_t> sizes(size());
  std::ranges::transform(blocks_, sizes.begin(), &Block::cached_bytes);
  return sizes;
}

std::vector<std::uint64_t> BlockLayout::slot_sizes() const {
  std::vector<std::uint64_t> sizes;
  for (BlockId block{}; block < size(); ++block) sizes.push_back(slot_bytes(block));
  return sizes;
}

void BlockLayout::expect_table(BlockId block, SizeGuess guess) {
  const std::uint64_t records = blocks_[block].records;
  const auto with_slack = [&](double spreads) {
    return RecordTable::bytes_for(records) +
           static_cast<std::uint64_t>(std::ceil(guess.bytes * (1 + guess.spread * spreads)));
  };
  // Neighbours may be alike, so part of the slack does not fade in a large block.
  expect_table(block, with_slack(1 + 3 / std::sqrt(static_cast<double>(records))));
  blocks_[block].likely_bytes = with_slack(0) + kSampledAlignment / 2;
}

std::uint64_t BlockLayout::largest_cached_bytes() const {
  return std::ranges::max(blocks_, {}, &Block::cached_bytes).cached_bytes;
}

BlockId BlockLayout::block_at(std::uint64_t offset) const {
  const std::span<const Block> all = file_blocks();
  const auto after = std::ranges::upper_bound(all, offset, {}, &Block::first_offset);
  return BlockId(after - all.begin() - 1);
}

std::optional<BlockId> BlockLayout::find_block(std::uint64_t offset) const {
  if (offset < blocks_.front().first_offset) return std::nullopt;
  const BlockId block = block_at(offset);
  const std::span<const BlockExtent> all = extents(block);
  const auto extent = std::partition_point(
      all.begin(), all.end(), [&](const BlockExtent& e) { return e.pages.end() <= offset; });
  if (extent == all.end() || offset < extent->pages.offset) return std::nullopt;
  return block;
}

}  // namespace forebay
