#pragma once

#include <string>

#include "formats/survey/class_table.hpp"
#include "runtime/order/order.hpp"

// The interface that every order has. A new order is an OrderKind, and a line in kind_of().
namespace forebay {

// What an order is told of a dataset. It outlives whatever the order makes.
struct OrderedData {
  const Index* index;            // Null for a dataset that is only described.
  const ClassTable* classes;     // Null unless the order needs them.
  std::uint64_t sorted_classes;  // About how many classes lie one after the other; or 0.
  bool looks_shuffled = false;   // If neither, nothing is known of how it lies.
  bool is_unpacked_copy = false;
  std::span<const std::uint64_t> member_ends{};  // As a Format has them.
  // Its rows' size comes from a probe, which may differ between ranks. It is a power of two.
  bool is_computed = false;
};

// What an order asks of the planner that chooses its sizes.
struct OrderNeeds {
  std::uint64_t blocks_to_mix = 0;  // In a sub-dataset, because the data is sorted.
  std::uint64_t dram_bytes = 0;     // For blocks that must stay.
  std::uint64_t rare_bytes = 0;     // For the OrderSpec.
};

// How an order spreads a dataset's blocks over all lanes. Immutable.
class BlockDeal {
 public:
  virtual ~BlockDeal() = default;

  // The order of one rank. It refers to this object and to its layout. `blocks_per_read` is as in
  // a Placement.
  [[nodiscard]] virtual std::unique_ptr<Ordering> order_for(
      const Lanes& lanes, std::uint32_t blocks_per_read) const = 0;
  // By block: about how often in an epoch these lanes would read it, were it not cached.
  [[nodiscard]] virtual std::vector<double> demand(std::uint64_t first_lane,
                                                   std::uint64_t lane_count) const = 0;
  // In an epoch, for each lane.
  [[nodiscard]] virtual std::uint64_t sub_datasets() const = 0;
  // Set if the order rolls.
  [[nodiscard]] virtual std::optional<Roll> roll() const { return std::nullopt; }
  // The most that any lane has open at once; 0 if it is not known.
  [[nodiscard]] virtual std::uint64_t most_open_bytes_in_any_lane() const { return 0; }

  // Blocks that are drawn from at any time, and so are read a record at a time unless they stay.
  [[nodiscard]] virtual std::span<const BlockId> preloaded_blocks() const { return {}; }
  // The option to change, for a user whose cache cannot hold them.
  [[nodiscard]] virtual std::string_view how_to_preload_less() const { return ""; }
  // The memory that its own tables take.
  [[nodiscard]] virtual std::uint64_t table_bytes() const { return 0; }
  // For the report: what it does with the classes, if anything.
  [[nodiscard]] virtual std::string describe_classes() const { return ""; }
};

struct OrderKind {
  bool needs_classes = false;
  bool has_sub_datasets = false;
  // Each epoch reads every block, so the ceiling applies.
  bool reads_every_block = true;
  // Every sub-dataset has its share of the cached blocks, and a window that cannot hold the largest
  // is refused.
  bool streams_evenly = false;
  // With several ranks, its sizes are the same for any budgets.
  bool ranks_ignore_budgets = false;

  OrderNeeds (*needs)(const OrderedData& data, const Options& options) =
      [](const OrderedData& /*data*/, const Options& /*options*/) { return OrderNeeds{}; };
  // It may add extra blocks to `layout`, which must outlive the result. Throws OptionError.
  std::unique_ptr<BlockDeal> (*deal)(const OrderedData& data, const OrderSpec& spec,
                                     BlockLayout& layout);
};

const OrderKind& kind_of(Order order);

// With more sorted classes than this, they are usually so small that each block holds many.
inline constexpr std::uint64_t kMostSortedClasses = 1024;

// What a block counts for in `sub-dataset-size`. Records that exceed the block size make larger
// blocks.
constexpr std::uint64_t block_unit(std::uint64_t block_bytes, std::uint64_t source_bytes,
                                   std::uint64_t blocks) {
  return std::max(block_bytes, divide_up(source_bytes, blocks));
}

// The most blocks in a sub-dataset. `layout` has no extra blocks yet.
inline std::uint64_t blocks_in_sub_dataset(const OrderSpec& spec, const BlockLayout& layout) {
  return std::max<std::uint64_t>(
      1,
      spec.sub_dataset_bytes / block_unit(spec.block_bytes, layout.source_bytes(), layout.size()));
}

// Draws every class equally often, or as `class-weights` says. docs/balanced.md explains how.
const OrderKind& balanced_order();

}  // namespace forebay
