#pragma once

#include "base/notes.hpp"
#include "runtime/plan/overheads.hpp"

namespace forebay {

// Cuts the dataset into blocks of a size. It may sweep the index.
using MeasureBlocks = std::function<BlockStats(std::uint64_t block_bytes)>;

// Step 2 of a job: the order's spec, with the sizes that `options` state and with the best of those
// that they do not. Each candidate is placed in the stated budgets, and forecast on a hard disk.
// The quickest wins among those that fit and that mix enough. `stripes` are those of a resume
// state.
//
// The result decides the order, so it never depends on the machine. Warns if sorted data will be
// mixed too little.
OrderSpec choose_order(const OrderedData& data, const MeasureBlocks& measure,
                       const Overheads& overheads, const Options& options, Notes& notes,
                       std::optional<Stripes> stripes = {});

}  // namespace forebay
