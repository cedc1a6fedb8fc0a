#include "runtime/order/order_kind.hpp"

#include "runtime/order/even_deal.hpp"

namespace forebay {
namespace {

std::unique_ptr<BlockDeal> deal_evenly(const OrderedData& data, const OrderSpec& spec,
                                       BlockLayout& layout) {
  if (!spec.weights.empty()) return deal_by_weights(data, spec, layout);
  return std::make_unique<EvenDeal>(
      *data.index, spec, layout,
      EvenDeal::Part{0, layout.records(), blocks_in_sub_dataset(spec, layout)});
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
