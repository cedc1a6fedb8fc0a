#include "runtime/order/order_kind.hpp"

#include "runtime/order/permutation.hpp"

namespace forebay {
namespace {

std::vector<Share> deal_stripes(const Index& index, const OrderSpec& spec,
                                const BlockLayout& layout) {
  std::optional<BlockLayout> other;
  if (spec.lanes > 1 && spec.stripes.block_bytes != layout.block_bytes())
    other.emplace(index, spec.stripes.block_bytes);
  return deal_lanes(other ? *other : layout, spec.stripes.blocks, spec.lanes, layout);
}

// The deal of the orders that draw each record `repeat` times: every lane has a fixed share.
class EvenDeal final : public BlockDeal {
 public:
  EvenDeal(const Index& index, OrderSpec spec, const BlockLayout& layout)
      : index_(index),
        spec_(std::move(spec)),
        layout_(layout),
        blocks_each_(blocks_in_sub_dataset(spec_, layout)),
        shares_(deal_stripes(index, spec_, layout)) {}

  [[nodiscard]] std::unique_ptr<Ordering> order_for(const Lanes& lanes,
                                                    std::uint32_t blocks_per_read) const override {
    const std::optional<Roll> rolls = roll();
    const std::uint64_t room_bytes =
        rolls ? usual_room_bytes(layout_) : layout_.largest_cached_bytes();
    std::vector<std::unique_ptr<Ordering>> orderings;
    for (std::uint64_t lane = lanes.first; lane < lanes.first + lanes.own; ++lane) {
      orderings.push_back(
          rolls ? make_rolling_order({index_, layout_, shares_[lane], lane, spec_.lanes, *rolls,
                                      spec_.repeat, spec_.seed, blocks_per_read, room_bytes})
                : order_lane(lane));
    }
    return merge_lanes(lanes, std::move(orderings), room_bytes);
  }

  [[nodiscard]] std::vector<double> demand(std::uint64_t first_lane,
                                           std::uint64_t lane_count) const override {
    const std::uint32_t run_blocks = spec_.run_blocks;
    std::vector<double> reads(layout_.size());
    for (const Share& share : std::span(shares_).subspan(first_lane, lane_count)) {
      for (const RecordRun& piece : share) {
        // A little apart, so that a run stays or streams as a whole.
        const auto priority =
            static_cast<double>(cache_priority(BlockId(piece.block / run_blocks)));
        reads[piece.block] = run_blocks == 1 ? 1 : 1 - priority * 0x1p-70;
      }
    }
    return reads;
  }

  [[nodiscard]] std::uint64_t sub_datasets() const override {
    return divide_up(divide_up(layout_.size(), spec_.lanes), blocks_each_);
  }
  [[nodiscard]] std::optional<Roll> roll() const override {
    if (spec_.order != Order::rolling || sub_datasets() == 1) return std::nullopt;
    return Roll{blocks_each_, spec_.run_blocks};
  }
  [[nodiscard]] std::uint64_t table_bytes() const override {
    const std::optional<Roll> rolls = roll();
    return rolls ? rolls->table_bytes() * layout_.size() : 0;
  }

  [[nodiscard]] std::uint64_t most_open_bytes_in_any_lane() const override {
    if (!kind_of(spec_.order).has_sub_datasets || roll()) return 0;
    std::uint64_t blocks = 0;
    for (const Share& share : shares_)
      blocks = std::max(blocks, divide_up(share.size(), sub_datasets_of(share)));
    return blocks * layout_.largest_cached_bytes();
  }

 private:
  // A rolling order that has everything open is a full shuffle.
  [[nodiscard]] std::uint64_t sub_datasets_of(const Share& share) const {
    return spec_.order == Order::sub_dataset ? divide_up(share.size(), blocks_each_) : 1;
  }

  [[nodiscard]] std::unique_ptr<Ordering> order_lane(std::uint64_t lane) const {
    const Share& share = shares_[lane];
    if (spec_.order == Order::stored) {
      return spec_.lanes == 1 ? make_stored_order(index_, layout_, spec_.repeat)
                              : make_file_order(index_, layout_, share, spec_.repeat);
    }
    return make_sub_dataset_order(index_, layout_, share, sub_datasets_of(share), spec_.repeat,
                                  spec_.lanes == 1 ? spec_.seed : derive_key(~spec_.seed, lane));
  }

  const Index& index_;
  OrderSpec spec_;
  const BlockLayout& layout_;
  std::uint64_t blocks_each_;
  std::vector<Share> shares_;
};

std::unique_ptr<BlockDeal> deal_evenly(const OrderedData& data, const OrderSpec& spec,
                                       BlockLayout& layout) {
  return std::make_unique<EvenDeal>(*data.index, spec, layout);
}

OrderNeeds three_blocks_a_class(const OrderedData& data, const Options& /*options*/) {
  return {.blocks_to_mix = 3 * std::min(data.sorted_classes, kMostSortedClasses)};
}

}  // namespace

const OrderKind& kind_of(Order order) {
  static const OrderKind rolling{.has_sub_datasets = true,
                                 .streams_evenly = true,
                                 .ranks_ignore_budgets = true,
                                 .deal = deal_evenly};
  static const OrderKind sub_dataset{.has_sub_datasets = true,
                                     .streams_evenly = true,
                                     .needs = three_blocks_a_class,
                                     .deal = deal_evenly};
  static const OrderKind whole{.deal = deal_evenly};
  switch (order) {
    case Order::rolling:
      return rolling;
    case Order::sub_dataset:
      return sub_dataset;
    case Order::balanced:
      return balanced_order();
    case Order::stored:
    case Order::full:
      break;
  }
  return whole;
}

}  // namespace forebay
