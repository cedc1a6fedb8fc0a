#pragma once

#include <cstdint>
#include <functional>

#include "runtime/order/order_kind.hpp"

namespace forebay {

// All that planning knows of a dataset's blocks. A dataset that is only described has these figures
// too, and so is planned by the same code as a real one. Sizes are as cached, but for
// `source_bytes`.
struct BlockStats {
  // `layout` has no extra blocks.
  static BlockStats of(const BlockLayout& layout);
  // Of records of one size, end to end, of which a `kept` share is cached.
  static BlockStats even(std::uint64_t records, std::uint64_t record_bytes,
                         std::uint64_t block_bytes, double kept = 1);

  // A window needs room for one block more than it holds; see RingAllocator.
  [[nodiscard]] std::uint64_t window_to_hold(std::uint64_t bytes) const {
    return bytes == 0 ? 0 : bytes + largest_block_bytes;
  }
  [[nodiscard]] std::uint64_t unit() const { return block_unit(block_bytes, source_bytes, blocks); }

  std::uint64_t records;
  std::uint64_t blocks;
  std::uint64_t extents;
  std::uint64_t block_bytes;  // As asked for.
  std::uint64_t largest_block_bytes;
  std::uint64_t room_bytes;  // As usual_room_bytes().
  std::uint64_t total_bytes;
  std::uint64_t source_bytes;
  std::function<std::uint64_t(std::uint64_t sub_datasets)> largest_sub_dataset_bytes{};
  std::uint64_t pieces = records;  // As in a BlockLayout.
};

}  // namespace forebay
