
#include <fmt/core.h>

#include "base/options/table.hpp"
#include "runtime/order/balanced/class_plan.hpp"
#include "runtime/order/order_kind.hpp"

namespace forebay {
namespace {

bool keeps_blocks_in_tier(const Options& options) {
  return options.strategy == Strategy::fixed ||
         (options.strategy == Strategy::automatic && is_cache_stated(options));
}

// By default, as much as is sure to stay cached. But if `block-size` and `sub-dataset-size` are
// both stated, or there are several ranks, the budgets must not change the order.
std::uint64_t choose_rare_bytes(const Index& index, const Options& options) {
  if (options.rare_size) return options.rare_size->bytes;
  if ((options.block_size && options.sub_dataset_size) || options.world_size > 1U)
    return std::max(index.stored_bytes() / 4, 16 * kMiB);
  return round_down(keeps_blocks_in_tier(options) ? stated_cache_bytes(options) / 10 * 9
                                                  : options.dram.bytes / 3);
}

// Roughly, the classes that are neither small nor fit in `rare_bytes`.
std::uint64_t count_streamed(const ClassTable& classes, const Index& index,
                             std::uint64_t rare_bytes) {
  std::vector<std::uint64_t> sizes(classes.size());
  for (std::size_t number = 0; number < classes.size(); ++number)
    sizes[number] = classes.positions(number).size();
  std::ranges::sort(sizes, std::greater());
  std::uint64_t room =
      scale(rare_bytes, index.records(), std::max<std::uint64_t>(1, index.stored_bytes()));
  for (; sizes.size() > 1 && sizes.back() <= std::min(room, index.records() / classes.size());
       sizes.pop_back())
    room -= sizes.back();
  return sizes.size();
}

OrderNeeds balanced_needs(const OrderedData& data, const Options& options) {
  const std::uint64_t rare_bytes = choose_rare_bytes(*data.index, options);
  const std::uint64_t streamed =
      data.sorted_classes > 0 ? count_streamed(*data.classes, *data.index, rare_bytes) : 0;
  return {.blocks_to_mix = std::min(streamed, kMostSortedClasses),
          .dram_bytes =
              keeps_blocks_in_tier(options) ? 0 : std::min(rare_bytes, options.dram.bytes / 3),
          .rare_bytes = rare_bytes};
}

class BalancedDeal final : public BlockDeal {
 public:
  BalancedDeal(const OrderedData& data, const OrderSpec& spec, BlockLayout& layout)
      : index_(*data.index),
        layout_(layout),
        spec_(spec),
        plan_(index_, *data.classes, layout, spec) {}

  [[nodiscard]] std::unique_ptr<Ordering> order_for(
      const Lanes& lanes, std::uint32_t /*blocks_per_read*/) const override {
    std::vector<std::unique_ptr<Ordering>> orderings(lanes.own);
    for (std::uint64_t lane = 0; lane < lanes.own; ++lane)
      orderings[lane] = make_balanced_order(index_, layout_, plan_, lanes, lane, spec_.seed);
    return merge_lanes(lanes, std::move(orderings), 0);
  }
  [[nodiscard]] std::vector<double> demand(std::uint64_t first_lane,
                                           std::uint64_t lane_count) const override {
    return plan_.demand(layout_.size(), first_lane, lane_count);
  }
  [[nodiscard]] std::uint64_t sub_datasets() const override { return plan_.sub_datasets; }
  [[nodiscard]] std::span<const BlockId> preloaded_blocks() const override {
    return plan_.preloaded_blocks;
  }
  [[nodiscard]] std::string_view how_to_preload_less() const override {
    return count(ClassPlan::Kind::scattered) > 0 ? "raise `sub-dataset-size`" : "lower `rare-size`";
  }
  // A segment, the count of its draws, and its quotas in the epochs in flight.
  [[nodiscard]] std::uint64_t table_bytes() const override { return plan_.segments.size() * 96; }

  [[nodiscard]] std::string describe_classes() const override {
    using enum ClassPlan::Kind;
    std::uint64_t rare_bytes = 0;
    for (const Block& block :
         layout_.blocks().subspan(plan_.first_rare_block, plan_.rare_starts.size()))
      rare_bytes += block.cached_bytes;
    std::string text = fmt::format("{} rare, in {} (rare-size {}); {} streamed", count(rare),
                                   format_size(rare_bytes), format_exact_size(spec_.rare_bytes),
                                   count(own) + count(mixed));
    if (count(scattered) > 0)
      text += fmt::format("; {} drawn from all over the file", count(scattered));
    if (count(left_out) > 0) text += fmt::format("; {} left out", count(left_out));
    return text;
  }

 private:
  [[nodiscard]] std::ptrdiff_t count(ClassPlan::Kind kind) const {
    return std::ranges::count(plan_.classes, kind, &ClassPlan::Class::kind);
  }

  const Index& index_;
  const BlockLayout& layout_;
  OrderSpec spec_;
  ClassPlan plan_;
};

}  // namespace

const OrderKind& balanced_order() {
  static const OrderKind kind{.needs_classes = true,
                              .has_sub_datasets = true,
                              .reads_every_block = false,
                              .ranks_ignore_budgets = true,
                              .needs = balanced_needs,
                              .deal = [](const OrderedData& data, const OrderSpec& spec,
                                         BlockLayout& layout) -> std::unique_ptr<BlockDeal> {
                                return std::make_unique<BalancedDeal>(data, spec, layout);
                              }};
  return kind;
}

}  // namespace forebay
