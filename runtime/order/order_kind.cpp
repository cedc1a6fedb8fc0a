#include "runtime/order/order_kind.hpp"

#include "runtime/order/permutation.hpp"

namespace forebay {
namespace {

// The deal of the orders that draw each record `repeat` times: every lane has a fixed share.
class EvenDeal final : public BlockDeal {
 public:
  EvenDeal(const Index& index, OrderSpec spec, const BlockLayout& layout)
      : index_(index),
        spec_(std::move(spec)),
        layout_(layout),
        blocks_each_(blocks_in_sub_dataset(spec_, layout)),
        shares_(deal_lanes(layout, spec_.lanes)) {}

  [[nodiscard]] std::unique_ptr<Ordering> order_for(const Lanes& lanes) const override {
    std::vector<std::unique_ptr<Ordering>> orderings(lanes.own);
    for (std::uint64_t lane = 0; lane < lanes.own; ++lane)
      orderings[lane] = order_lane(lanes.first + lane);
    return merge_lanes(lanes, std::move(orderings), layout_.largest_cached_bytes());
  }

  [[nodiscard]] std::vector<double> demand(std::uint64_t first_lane,
                                           std::uint64_t lane_count) const override {
    std::vector<double> reads(layout_.size());
    for (const Share& share : std::span(shares_).subspan(first_lane, lane_count)) {
      for (const RecordRun& piece : share) reads[piece.block] = 1;
    }
    return reads;
  }

  [[nodiscard]] std::uint64_t sub_datasets() const override {
    return divide_up(divide_up(layout_.size(), spec_.lanes), blocks_each_);
  }

  [[nodiscard]] std::uint64_t most_open_bytes_in_any_lane() const override {
    std::uint64_t blocks = 0;
    for (const Share& share : shares_)
      blocks = std::max(blocks, divide_up(share.size(), divide_up(share.size(), blocks_each_)));
    return spec_.order == Order::sub_dataset ? blocks * layout_.largest_cached_bytes() : 0;
  }

 private:
  [[nodiscard]] std::unique_ptr<Ordering> order_lane(std::uint64_t lane) const {
    const Share& share = shares_[lane];
    if (spec_.order == Order::stored) {
      return spec_.lanes == 1 ? make_stored_order(index_, layout_, spec_.repeat)
                              : make_file_order(index_, layout_, share, spec_.repeat);
    }
    return make_sub_dataset_order(
        index_, layout_, share,
        spec_.order == Order::full ? 1 : divide_up(share.size(), blocks_each_), spec_.repeat,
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
  static const OrderKind sub_dataset{.has_sub_datasets = true,
                                     .streams_evenly = true,
                                     .needs = three_blocks_a_class,
                                     .deal = deal_evenly};
  static const OrderKind whole{.deal = deal_evenly};
  switch (order) {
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
