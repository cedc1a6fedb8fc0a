#include "runtime/plan/described.hpp"

#include <fmt/core.h>

#include <bit>
#include <limits>

#include "base/options/table.hpp"
#include "runtime/plan/sizes.hpp"

namespace forebay {

Plan plan_described(const DescribedData& data, const Options& stated, Notes& notes) {
  validate(stated);
  const Options options = as_only_rank(stated);
  const OrderKind& kind = kind_of(options.order);
  if (kind.needs_classes) {
    throw OptionError(
        fmt::format("order: {} depends on the labels, so it is planned only for a DATASET; use "
                    "--world-size for --hosts",
                    name_of(options.order)));
  }
  const std::uint64_t payload_bytes = data.records * data.record_bytes;
  const Overheads overheads(data.records, data.record_bytes, options);
  const auto measure = [&](std::uint64_t block_bytes) {
    return BlockStats::even(data.records, data.record_bytes + data.framing_bytes, block_bytes);
  };
  const OrderSpec spec = choose_order({nullptr, nullptr, data.sorted_classes, data.looks_shuffled},
                                      measure, overheads, options, notes);
  const BlockStats blocks = measure(spec.block_bytes);
  if (blocks.blocks > std::numeric_limits<std::uint32_t>::max()) {
    throw OptionError(
        fmt::format("block-size: {} on one host is more than 2^32 blocks of {}; raise "
                    "`block-size`, or add hosts",
                    format_size(payload_bytes), format_size(spec.block_bytes)));
  }

  const std::uint64_t sub_datasets =
      divide_up(blocks.blocks, spec.sub_dataset_bytes / blocks.unit());
  const std::uint64_t open_bytes =
      options.order == Order::stored
          ? blocks.largest_block_bytes
          : blocks.largest_sub_dataset_bytes(kind.has_sub_datasets ? sub_datasets : 1);
  Workload workload = Workload::even(options, overheads, blocks, open_bytes, sub_datasets);
  if (options.order == Order::rolling && sub_datasets > 1)
    workload.roll_evenly({spec.sub_dataset_bytes / blocks.unit(), spec.run_blocks}, 1);
  workload.payload_bytes = payload_bytes;
  workload.files = data.files;
  workload.sub_dataset_bytes = spec.sub_dataset_bytes;

  // An offset and a size for each record, in as few bytes as they need.
  const std::uint64_t index_bytes =
      round_up(data.records * (divide_up(std::bit_width(payload_bytes), 8) +
                               divide_up(std::bit_width(data.record_bytes), 8)));
  const std::uint64_t tier_bytes = left_after(stated_cache_bytes(options), index_bytes);
  if (tier_bytes == 0 && options.strategy != Strategy::none) {
    notes.note(fmt::format("the index alone takes {}, which is more than `cache-size`",
                           format_size(index_bytes)));
  }
  require_workable_budgets(workload, tier_bytes, index_bytes);
  return {workload, place(workload, {tier_bytes})};
}

}  // namespace forebay
