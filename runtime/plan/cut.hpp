#pragma once

#include "base/notes.hpp"
#include "forebay/options.hpp"
#include "runtime/plan/geometry.hpp"
#include "runtime/plan/overheads.hpp"

namespace forebay {

// How a dataset is cut into blocks and sub-datasets.
struct Cut {
  Geometry geometry;
  std::uint64_t sub_dataset_bytes;  // Stating it, and the block size, gives this cut again.
  std::uint64_t sub_datasets;       // In an epoch, for each lane.
  std::uint64_t blocks_each;        // At most.
};

// Cuts the dataset into blocks of a size. Only the latest result is used.
using CutInto = std::function<Geometry(std::uint64_t block_bytes)>;

// Takes `block-size` and `sub-dataset-size` as stated, and computes those that are not. The result
// decides the order, so it depends on the dataset and the options alone, never on the machine.
// `sorted_classes` is the survey's; for the balanced order, only those that are streamed. Warns if
// such data will be mixed too little.
Cut choose_cut(const CutInto& cut_into, std::uint64_t sorted_classes, const Overheads& overheads,
               const Options& options, Notes& notes);

// For a real dataset: it keeps the latest blocks in `layout`, to which the cut then refers.
inline CutInto cut_into(const Index& index, std::optional<BlockLayout>& layout) {
  return
      [&](std::uint64_t block_bytes) { return Geometry::of(layout.emplace(index, block_bytes)); };
}

}  // namespace forebay
