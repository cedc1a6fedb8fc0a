#pragma once

#include "base/notes.hpp"
#include "forebay/options.hpp"
#include "formats/block_layout.hpp"
#include "runtime/plan/overheads.hpp"

namespace forebay {

// How a dataset is cut into blocks and sub-datasets.
struct Cut {
  BlockLayout layout;
  std::uint64_t sub_dataset_bytes;  // Stating it, and the block size, gives this cut again.
  std::uint64_t sub_datasets;
};

// Takes `block-size` and `sub-dataset-size` as stated, and computes those that are not. The result
// decides the order, so it depends on the dataset and the options alone, never on the machine.
// `sorted_classes` is the survey's. Warns if such data will be mixed too little.
Cut choose_cut(const Index& index, std::uint64_t sorted_classes, const Overheads& overheads,
               const Options& options, Notes& notes);

// A window is a ring, so it needs one block more than it holds.
inline std::uint64_t window_to_hold(std::uint64_t bytes, const BlockLayout& layout) {
  return bytes == 0 ? 0 : bytes + layout.largest_block_bytes();
}

}  // namespace forebay
