#include "runtime/arrangement.hpp"

#include "base/option_table.hpp"
#include "runtime/order/permutation.hpp"

namespace forebay {
namespace {

bool keeps_blocks_in_tier(const Options& options) {
  return options.strategy == Strategy::fixed ||
         (options.strategy == Strategy::automatic && names_cache(options));
}

// What is sure to stay. With the other two sizes stated, the budgets must not change the order.
std::uint64_t choose_rare_size(const Index& index, const Options& options) {
  if (options.order != Order::balanced) return 0;
  if (options.rare_size) return options.rare_size->bytes;
  if (options.block_size && options.sub_dataset_size)
    return std::max(index.stored_bytes() / 4, 16 * kMiB);
  return round_down(keeps_blocks_in_tier(options) ? stated_cache_bytes(options) / 10 * 9
                                                  : options.dram.bytes / 3);
}

// Roughly: those that are neither small nor fit `rare_size`.
std::uint64_t count_streamed(const ClassTable& classes, const Index& index,
                             std::uint64_t rare_size) {
  std::vector<std::uint64_t> sizes;
  for (std::size_t number = 0; number < classes.size(); ++number)
    sizes.push_back(classes.positions(number).size());
  std::ranges::sort(sizes, std::greater());
  std::uint64_t room =
      scale(rare_size, index.records(), std::max<std::uint64_t>(1, index.stored_bytes()));
  for (; sizes.size() > 1 && sizes.back() <= std::min(room, index.records() / classes.size());
       sizes.pop_back())
    room -= sizes.back();
  return sizes.size();
}

Cut cut_dataset(const Dataset& dataset, std::optional<BlockLayout>& layout, Overheads overheads,
                std::uint64_t rare_size, const Options& options, Notes& notes) {
  std::uint64_t sorted_classes = dataset.survey().sorted_classes;
  if (const ClassTable* const classes = dataset.classes()) {
    if (sorted_classes > 0) sorted_classes = count_streamed(*classes, dataset.index(), rare_size);
    if (!keeps_blocks_in_tier(options))
      overheads.order_bytes += std::min(rare_size, options.dram.bytes / 3);
  }
  return choose_cut(cut_into(dataset.index(), layout), sorted_classes, overheads, options, notes);
}

}  // namespace

Arrangement::Arrangement(const Dataset& dataset, const Overheads& overheads, const Options& options,
                         Notes& notes)
    : lanes_(dataset.index().records(), options),
      rare_size_(choose_rare_size(dataset.index(), options)),
      cut_(cut_dataset(dataset, layout_, overheads, rare_size_, options, notes)) {
  if (const ClassTable* const classes = dataset.classes(); classes != nullptr && layout_) {
    cut_.sub_datasets = balance_
                            .emplace(dataset.index(), *classes, *layout_, options,
                                     Balance::Sizes{cut_.sub_dataset_bytes, rare_size_})
                            .sub_datasets;
  } else {
    shares_ = deal_lanes(layout(), lanes_.total);
  }
  std::vector<std::unique_ptr<Ordering>> orderings;
  for (std::uint64_t lane = 0; lane < lanes_.own; ++lane)
    orderings.push_back(order_lane(dataset.index(), lane, options));
  ordering_ =
      merge_lanes(lanes_, std::move(orderings), balance_ ? 0 : layout().largest_block_bytes());
}

std::unique_ptr<Ordering> Arrangement::order_lane(const Index& index, std::uint64_t lane,
                                                  const Options& options) const {
  if (balance_) return make_balanced_order(index, layout(), *balance_, lanes_, lane, options.seed);
  const Share& share = shares_[lanes_.first + lane];
  if (options.order == Order::stored) {
    return lanes_.total == 1 ? make_stored_order(index, layout(), options.repeat)
                             : make_file_order(index, layout(), share, options.repeat);
  }
  return make_sub_dataset_order(
      index, layout(), share,
      options.order == Order::full ? 1 : divide_up(share.size(), cut_.blocks_each), options.repeat,
      lanes_.total == 1 ? options.seed : derive_key(~options.seed, lanes_.first + lane));
}

std::uint64_t Arrangement::most_open_bytes_of_any_rank() const {
  std::uint64_t blocks = 0;
  for (const Share& share : shares_) {
    if (!share.empty())
      blocks = std::max(blocks, divide_up(share.size(), divide_up(share.size(), cut_.blocks_each)));
  }
  return lanes_.own * blocks * layout().largest_block_bytes();
}

std::vector<double> Arrangement::demand(std::uint64_t first_lane, std::uint64_t lane_count) const {
  if (balance_) return balance_->demand(layout().blocks().size(), first_lane, lane_count);
  std::vector<double> reads(layout().blocks().size());
  for (const Share& share : std::span(shares_).subspan(first_lane, lane_count)) {
    for (const Piece& piece : share) reads[piece.block] = 1;
  }
  return reads;
}

}  // namespace forebay
