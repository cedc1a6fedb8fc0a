#include "runtime/plan/block_stats.hpp"

#include <numeric>

namespace forebay {

BlockStats BlockStats::of(const BlockLayout& layout) {
  const auto sizes = std::make_shared<const std::vector<std::uint64_t>>(layout.cached_sizes());
  const std::vector<std::uint64_t> slots = layout.slot_sizes();
  return {.records = layout.records(),
          .blocks = layout.size(),
          .extents = layout.extent_count(),
          .block_bytes = layout.block_bytes(),
          .largest_block_bytes = layout.largest_cached_bytes(),
          .room_bytes = usual_room_bytes(layout),
          .total_bytes = std::reduce(slots.begin(), slots.end()),
          .source_bytes = layout.source_bytes(),
          .largest_sub_dataset_bytes =
              [sizes](std::uint64_t sub_datasets) {
                return forebay::largest_sub_dataset_bytes(*sizes, sub_datasets);
              },
          .pieces = layout.pieces()};
}

BlockStats BlockStats::even(std::uint64_t records, std::uint64_t record_bytes,
                            std::uint64_t block_bytes, double kept) {
  const std::uint64_t each =
      std::clamp<std::uint64_t>(round_down(block_bytes) / record_bytes, 1, records);
  const std::uint64_t blocks = divide_up(records, each);
  const auto size_of = [&](std::uint64_t count, double share) {
    return round_up(static_cast<std::uint64_t>(static_cast<double>(count * record_bytes) * share) +
                    (share < 1 ? 1 : 0));
  };
  const auto total_of = [&](double share) {
    return (blocks - 1) * size_of(each, share) + size_of(records - (blocks - 1) * each, share);
  };
  return {.records = records,
          .blocks = blocks,
          .extents = blocks,
          .block_bytes = block_bytes,
          .largest_block_bytes = size_of(each, kept),
          .room_bytes = size_of(each, kept),
          .total_bytes = total_of(kept),
          .source_bytes = total_of(1),
          .largest_sub_dataset_bytes = [blocks,
                                        size = size_of(each, kept)](std::uint64_t sub_datasets) {
            return divide_up(blocks, sub_datasets) * size;
          }};
}

}  // namespace forebay
