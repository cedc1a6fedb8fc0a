#include "runtime/job/earlier_blocks.hpp"

#include "runtime/job/resident_file.hpp"

namespace forebay {

EarlierBlocks::EarlierBlocks(const EarlierIndex& earlier, Bytes file, const std::string& name)
    : earlier_(earlier),
      key_(checksum(name)),
      layout_(earlier.index(), ResidentFile::block_bytes_in(name)),
      blocks_(layout_.size()),
      is_checked_(layout_.size()) {
  const resident::Contents contents =
      resident::Contents::of(file, key_).value_or(resident::Contents{});
  for (const resident::SealedBlock& sealed : contents.blocks) {
    if (sealed.block >= layout_.size()) continue;  // An extra block of the balanced order.
    const auto block = BlockId(sealed.block);
    const Block& cut = layout_[block];
    if (sealed.bytes.size() != cut.source_bytes) {
      layout_.expect_table(block, RecordTable::bytes_for(cut.records) + cut.record_bytes);
    }
    if (sealed.bytes.size() == cut.cached_bytes) blocks_[block] = sealed;
  }
}

std::optional<EarlierBlocks::Spot> EarlierBlocks::find_in(BlockId block,
                                                          std::uint64_t earlier_offset) const {
  if (blocks_[block].bytes.empty()) return std::nullopt;
  if (layout_[block].has_table != 0) {
    const Index& index = earlier_.index();
    const Position position = index.position_at(earlier_offset);
    const Extent record = index.extent_at(position);
    const std::uint64_t skipped = earlier_offset - record.offset;
    if (position - layout_[block].first_position >= layout_[block].records ||
        skipped >= record.size)
      return std::nullopt;
    return Spot{block, record.size - skipped, index.id_at(position), skipped};
  }
  const std::span<const BlockExtent> extents = layout_.extents(block);
  const auto holder = std::ranges::upper_bound(extents, earlier_offset, {},
                                               [](const BlockExtent& e) { return e.pages.end(); });
  if (holder == extents.end() || earlier_offset < holder->pages.offset) return std::nullopt;
  return Spot{block, holder->pages.end() - earlier_offset, std::nullopt,
              holder->offset_in_block + earlier_offset - holder->pages.offset};
}

std::optional<EarlierBlocks::Spot> EarlierBlocks::find(std::uint64_t offset) const {
  const std::span<const EarlierIndex::Move> moves = earlier_.moves();
  const auto move =
      std::ranges::upper_bound(moves, offset, {}, [](const auto& each) { return each.now.end(); });
  if (move == moves.end() || offset < move->now.offset) return std::nullopt;
  const std::uint64_t earlier_offset = move->earlier_offset + (offset - move->now.offset);

  // Neighbours may share a page, so the one before may have it too.
  const std::span<const Block> all = layout_.blocks();
  const auto after = std::ranges::upper_bound(
      all, earlier_offset, {}, [](const Block& block) { return round_down(block.first_offset); });
  for (std::ptrdiff_t back = 1; back <= std::min<std::ptrdiff_t>(2, after - all.begin()); ++back) {
    std::optional<Spot> spot = find_in(BlockId(after - back - all.begin()), earlier_offset);
    if (!spot) continue;
    const std::uint64_t left_in_part = move->now.end() - offset;
    // Only the end of a part is followed by zeros.
    spot->size = spot->size >= left_in_part ? left_in_part : round_down(spot->size);
    if (spot->size > 0) return spot;
  }
  return std::nullopt;
}

std::optional<std::pair<BlockId, std::uint64_t>> EarlierBlocks::locate(std::uint64_t offset) const {
  const std::optional<Spot> spot = find(offset);
  return spot ? std::optional(std::pair(spot->block, spot->size)) : std::nullopt;
}

Bytes EarlierBlocks::read(std::uint64_t offset) {
  const std::optional<Spot> spot = find(offset);
  if (!spot) return {};
  resident::SealedBlock& sealed = blocks_[spot->block];
  if (!is_checked_[spot->block] && !sealed.is_intact(key_)) return sealed.bytes = {};
  is_checked_[spot->block] = true;
  const Bytes whole = spot->record ? RecordTable::find(sealed.bytes.data(),
                                                       layout_[spot->block].records, *spot->record)
                                   : sealed.bytes;
  return whole.subspan(spot->offset, spot->size);
}

}  // namespace forebay
