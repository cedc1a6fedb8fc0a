#pragma once

#include <cstdint>
#include <functional>

#include "formats/index/block_layout.hpp"

namespace forebay {

// All that planning knows of a dataset's blocks. It is small whatever their number, so a dataset
// that is only described is planned by the same code as a real one.
struct Geometry {
  // It refers to `layout`.
  static Geometry of(const BlockLayout& layout);
  // Of records of one size, end to end.
  static Geometry even(std::uint64_t records, std::uint64_t record_bytes,
                       std::uint64_t block_bytes);

  // A window is a ring, so it needs one block more than it holds.
  [[nodiscard]] std::uint64_t window_to_hold(std::uint64_t bytes) const {
    return bytes == 0 ? 0 : bytes + largest_block_bytes;
  }

  std::uint64_t records;
  std::uint64_t blocks;
  std::uint64_t extents;
  std::uint64_t block_bytes;  // As asked for.
  std::uint64_t largest_block_bytes;
  std::uint64_t total_bytes;
  std::function<std::uint64_t(std::uint64_t sub_datasets)> largest_sub_dataset_bytes;
};

}  // namespace forebay
