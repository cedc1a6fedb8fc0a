#pragma once

#include <algorithm>
#include <vector>

#include "formats/index/block_layout.hpp"
#include "runtime/order/spec.hpp"

// The data is dealt once into lanes, each with an order of its own. A global batch takes an equal
// slice of every lane, and a rank owns whole lanes, so it matters little how many ranks there are.
namespace forebay {

// Records that are neighbours in one block.
struct RecordRun {
  BlockId block;
  std::uint64_t first_position;
  std::uint64_t records;
};

// A lane's records, in file order.
using Share = std::vector<RecordRun>;

// Deals equal shares; the first few have one record more. Shares take stripes in turn, each of
// `stripe_blocks` of the blocks of `cut`. So each share spans the file, and has at most two stripes
// in common with others. A share that would be empty borrows a record, to pad with. The result is
// in terms of `layout`, which does not change what records a share has. With `only`, it deals just
// the records from one position up to another.
std::vector<Share> deal_lanes(const BlockLayout& cut, std::uint32_t stripe_blocks,
                              std::uint64_t lanes, const BlockLayout& layout,
                              std::optional<std::pair<Position, Position>> only = {});

// One rank's lanes, and where their draws lie in its epoch. A batch has its lanes' slices one after
// the other, and then whatever padding the shorter lanes need.
class Lanes {
 public:
  Lanes(std::uint64_t records, const OrderSpec& spec, Rank rank)
      : total(spec.lanes),
        own(total / rank.world_size),
        first(own * rank.number),
        slice(spec.global_batch_size / total),
        longest(divide_up(records, total) * spec.repeat),
        shortest(records / total * spec.repeat),
        own_long_(longest == shortest ? own : std::min(own, left_after(records % total, first))) {}

  std::uint64_t total;
  std::uint64_t own;
  std::uint64_t first;    // The rank's first lane. The functions below count from it.
  std::uint64_t slice;    // Of each lane in a batch.
  std::uint64_t longest;  // In draws.
  std::uint64_t shortest;

  [[nodiscard]] std::uint64_t draws_of(std::uint64_t lane) const {
    return lane < own_long_ ? longest : shortest;
  }

  // How many of a lane's draws a batch has.
  [[nodiscard]] std::uint64_t slice_of(std::uint64_t lane, std::uint64_t batch) const {
    return std::min(slice, left_after(draws_of(lane), batch * slice));
  }
  // Where in the epoch that slice starts. With `own` for the lane, where the batch's padding
  // starts.
  [[nodiscard]] std::uint64_t start_of(std::uint64_t lane, std::uint64_t batch) const {
    const std::uint64_t longs = std::min(lane, own_long_);
    return batch * own * slice + longs * slice_of(0, batch) +
           (lane - longs) * slice_of(own - 1, batch);
  }
  // The number in the epoch of one of a lane's draws.
  [[nodiscard]] std::uint64_t draw_of(std::uint64_t lane, std::uint64_t place) const {
    return start_of(lane, place / slice) + place % slice;
  }

  // A number for a batch's draw that no other in the epoch has on any rank, and that does not
  // depend on how many ranks there are. Padding gets the number that its lane's next draw would.
  [[nodiscard]] std::uint64_t global_number(std::uint64_t batch, std::uint64_t index) const {
    const std::uint64_t longer = slice_of(0, batch);
    const std::uint64_t shorter = slice_of(own - 1, batch);
    const auto number = [&](std::uint64_t lane, std::uint64_t place) {
      return (batch * slice + place) * total + first + lane;
    };
    if (index < own_long_ * longer) return number(index / longer, index % longer);
    index -= own_long_ * longer;
    const std::uint64_t rest = (own - own_long_) * shorter;
    if (index < rest) return number(own_long_ + index / shorter, index % shorter);
    return number(own_long_ + index - rest, shorter);
  }

 private:
  std::uint64_t own_long_;  // How many of the rank's lanes are the longest. They come first.
};

}  // namespace forebay
