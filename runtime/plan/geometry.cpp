#include "runtime/plan/geometry.hpp"

#include <algorithm>

#include "runtime/order/order.hpp"

namespace forebay {

Geometry Geometry::of(const BlockLayout& layout) {
  return {
      .records = layout.records(),
      .blocks = layout.blocks().size(),
      .extents = layout.extent_count(),
      .block_bytes = layout.block_bytes(),
      .largest_block_bytes = layout.largest_block_bytes(),
      .total_bytes = layout.total_bytes(),
      .largest_sub_dataset_bytes = std::bind_front(
          forebay::largest_sub_dataset_bytes, std::cref(layout), deal_lanes(layout, 1).front())};
}

Geometry Geometry::even(std::uint64_t records, std::uint64_t record_bytes,
                        std::uint64_t block_bytes) {
  const std::uint64_t each =
      std::clamp<std::uint64_t>(round_down(block_bytes) / record_bytes, 1, records);
  const std::uint64_t blocks = divide_up(records, each);
  const std::uint64_t size_bytes = round_up(each * record_bytes);
  const std::uint64_t last_bytes = round_up((records - (blocks - 1) * each) * record_bytes);
  return {.records = records,
          .blocks = blocks,
          .extents = blocks,
          .block_bytes = block_bytes,
          .largest_block_bytes = size_bytes,
          .total_bytes = (blocks - 1) * size_bytes + last_bytes,
          .largest_sub_dataset_bytes = [=](std::uint64_t sub_datasets) {
            return divide_up(blocks, sub_datasets) * size_bytes;
          }};
}

}  // namespace forebay
