#include "runtime/order/even_deal.hpp"

#include "runtime/order/permutation.hpp"

namespace forebay {

EvenDeal::EvenDeal(const Index& index, OrderSpec spec, const BlockLayout& layout, const Part& part)
    : index_(index),
      spec_(std::move(spec)),
      layout_(layout),
      is_whole_(part.end - part.first == layout.records()),
      blocks_(layout.block_of(Position{part.end - 1}) - layout.block_of(Position{part.first}) + 1),
      blocks_each_(part.blocks_each) {
  std::optional<BlockLayout> other;
  if (spec_.lanes > 1 && spec_.stripes.block_bytes != layout.block_bytes())
    other.emplace(index, spec_.stripes.block_bytes);
  shares_ = deal_lanes(other ? *other : layout, spec_.stripes.blocks, spec_.lanes, layout,
                       std::pair(Position{part.first}, Position{part.end}));
}

std::unique_ptr<Ordering> EvenDeal::order_for(const Lanes& lanes,
                                              std::uint32_t blocks_per_read) const {
  const std::uint64_t room_bytes =
      roll() ? usual_room_bytes(layout_) : layout_.largest_cached_bytes();
  std::vector<std::unique_ptr<Ordering>> orderings;
  for (std::uint64_t lane = lanes.first; lane < lanes.first + lanes.own; ++lane)
    orderings.push_back(order_lane(lane, blocks_per_read, room_bytes));
  return merge_lanes(lanes, std::move(orderings), room_bytes);
}

std::vector<double> EvenDeal::demand(std::uint64_t first_lane, std::uint64_t lane_count) const {
  const std::uint32_t run_blocks = spec_.run_blocks;
  std::vector<double> reads(layout_.size());
  for (const Share& share : std::span(shares_).subspan(first_lane, lane_count)) {
    for (const RecordRun& piece : share) {
      // A little apart, so that a run stays or streams as a whole.
      const auto priority = static_cast<double>(cache_priority(BlockId(piece.block / run_blocks)));
      reads[piece.block] = run_blocks == 1 ? 1 : 1 - priority * 0x1p-70;
    }
  }
  return reads;
}

std::optional<Roll> EvenDeal::roll() const {
  if (spec_.order != Order::rolling || sub_datasets() == 1) return std::nullopt;
  return Roll{blocks_each_, spec_.run_blocks};
}

std::uint64_t EvenDeal::table_bytes() const {
  const std::optional<Roll> rolls = roll();
  return rolls ? rolls->table_bytes() * blocks_ : 0;
}

std::uint64_t EvenDeal::most_open_bytes_in_any_lane() const {
  if (!kind_of(spec_.order).has_sub_datasets || roll()) return 0;
  std::uint64_t blocks = 0;
  for (const Share& share : shares_)
    blocks = std::max(blocks, divide_up(share.size(), sub_datasets_of(share)));
  return blocks * layout_.largest_cached_bytes();
}

// A rolling order that has everything open is a full shuffle.
std::uint64_t EvenDeal::sub_datasets_of(const Share& share) const {
  return spec_.order == Order::sub_dataset ? divide_up(share.size(), blocks_each_) : 1;
}

std::unique_ptr<Ordering> EvenDeal::order_lane(std::uint64_t lane, std::uint32_t blocks_per_read,
                                               std::uint64_t room_bytes) const {
  const Share& share = shares_[lane];
  if (const std::optional<Roll> rolls = roll()) {
    return make_rolling_order({index_, layout_, share, lane, spec_.lanes, *rolls, spec_.repeat,
                               spec_.seed, blocks_per_read, room_bytes});
  }
  if (spec_.order == Order::stored) {
    return spec_.lanes == 1 && is_whole_ ? make_stored_order(index_, layout_, spec_.repeat)
                                         : make_file_order(index_, layout_, share, spec_.repeat);
  }
  return make_sub_dataset_order(index_, layout_, share, sub_datasets_of(share), spec_.repeat,
                                spec_.lanes == 1 ? spec_.seed : derive_key(~spec_.seed, lane));
}

std::uint64_t EvenDeal::draws_of(std::uint64_t lane) const {
  std::uint64_t records = 0;
  for (const RecordRun& piece : shares_[lane]) records += piece.records;
  return records * spec_.repeat;
}

}  // namespace forebay
