#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "runtime/order/lanes.hpp"
#include "runtime/order/roll.hpp"

namespace forebay {

// An epoch is a sequence of draws, each of one record. A visit is a stretch of draws during which
// one block is needed.
struct Visit {
  // Of a preload that does nothing, and only gives every epoch as many visits.
  static constexpr BlockId kNoBlock{~std::uint32_t{0}};

  // A preload has no draws, and comes at an epoch's start. If its block stays cached, the preload
  // puts it in place for the draws that have no visit.
  [[nodiscard]] bool is_preload() const { return first_draw == end_draw; }

  BlockId block;
  std::uint64_t first_draw;
  std::uint64_t end_draw;
};

struct Draw {
  // The record is then read singly, unless its block stays.
  static constexpr std::uint64_t kNoVisit = ~std::uint64_t{0};

  RecordId id;
  std::uint64_t visit;  // The number, within the epoch, of the visit that covers it.
  BlockId block;
};

// One epoch's draws and visits. Immutable.
class EpochOrder {
 public:
  virtual ~EpochOrder() = default;
  // Visits are numbered in the order of their first draws.
  [[nodiscard]] virtual Visit visit(std::uint64_t number) const = 0;
  // Draws `first` onwards, which must all lie within the epoch.
  virtual void draw(std::uint64_t first, std::span<Draw> draws) const = 0;
};

// The order of every epoch, for one lane or for one rank's lanes together. It is a pure function of
// the dataset and the OrderSpec, and knows nothing of caches or threads. Thread-safe.
class Ordering {
 public:
  virtual ~Ordering() = default;

  [[nodiscard]] virtual std::uint64_t visits_per_epoch() const = 0;
  // The most visits that can begin from the start of one to its end, itself included.
  [[nodiscard]] virtual std::uint64_t most_open_visits() const = 0;
  // The most bytes that those visits' blocks can have, in any epoch.
  [[nodiscard]] virtual std::uint64_t most_open_bytes() const = 0;
  // Above 0 if visits end in no particular order. Each then takes this much of the window, so that
  // it cannot fragment, and most_open_bytes() counts only the visits that overlap. The records of a
  // larger block, which are very few, are read singly.
  [[nodiscard]] virtual std::uint64_t even_room_bytes() const { return 0; }
  // It must not outlive the Ordering.
  [[nodiscard]] virtual std::unique_ptr<EpochOrder> epoch(std::uint64_t number) const = 0;
};

// The epoch of an order whose epochs are all alike. That order has the tables, and the methods
// visit(number) and draw(number).
template <class Repeating>
class AnyEpoch final : public EpochOrder {
 public:
  explicit AnyEpoch(const Repeating& order) : order_(order) {}

  [[nodiscard]] Visit visit(std::uint64_t number) const override { return order_.visit(number); }
  void draw(std::uint64_t first, std::span<Draw> draws) const override {
    for (Draw& draw : draws) draw = order_.draw(first++);
  }

 private:
  const Repeating& order_;
};

// In these factories, `index` and `layout` must outlive the result.

struct RollingLane {
  const Index& index;
  const BlockLayout& layout;
  Share share;
  std::uint64_t number;
  std::uint64_t lanes;
  Roll roll;
  std::uint32_t repeat;
  std::uint64_t seed;  // The same in every lane.
  // These two change the visits, and not the draws.
  std::uint32_t blocks_per_read;
  std::uint64_t room_bytes;
};

// Runs of blocks open and close one by one, as Roll describes. Those that are open in all the lanes
// lie evenly over the file. Each record is drawn `repeat` times while its block has its turn.
std::unique_ptr<Ordering> make_rolling_order(RollingLane lane);

// The even room for that order: that of the largest block, but for a few whose one record exceeds
// the block size.
std::uint64_t usual_room_bytes(const BlockLayout& layout);

// Deals each stretch of `sub_datasets` consecutive pieces, one to each sub-dataset, so that every
// sub-dataset spans the whole file. Each gets `repeat` passes, shuffled anew. With one sub-dataset
// this is a full shuffle, which does not depend on the layout.
std::unique_ptr<Ordering> make_sub_dataset_order(const Index& index, const BlockLayout& layout,
                                                 Share share, std::uint64_t sub_datasets,
                                                 std::uint32_t repeat, std::uint64_t seed);

// The most bytes that one of those sub-datasets can have, given the sizes of the pieces' blocks.
std::uint64_t largest_sub_dataset_bytes(std::span<const std::uint64_t> sizes,
                                        std::uint64_t sub_datasets);

// By id, `repeat` times over.
std::unique_ptr<Ordering> make_stored_order(const Index& index, const BlockLayout& layout,
                                            std::uint32_t repeat);

// In file order, `repeat` times over.
std::unique_ptr<Ordering> make_file_order(const Index& index, const BlockLayout& layout,
                                          Share share, std::uint32_t repeat);

struct MixedLane {
  struct Member {
    std::unique_ptr<Ordering> ordering;
    std::uint64_t pass_draws;  // In one of its own epochs.
    std::uint64_t draws;       // In an epoch of the mix.
  };

  std::vector<Member> members;
  std::uint64_t number;
  std::uint64_t lanes;
  std::uint64_t draws;  // Of all members.
  std::uint64_t room_bytes;
};

// Interleaves several orders evenly. Each runs through its own epochs at its own pace.
std::unique_ptr<Ordering> make_mixed_order(MixedLane lane);

// A rank's order, from one for each of its lanes. `even_room_bytes` is 0 if their visits end
// together.
std::unique_ptr<Ordering> merge_lanes(const Lanes& lanes,
                                      std::vector<std::unique_ptr<Ordering>> orderings,
                                      std::uint64_t even_room_bytes);

// The last of `starts` that is at most `value`. Branch-free: the answers are random by design.
inline std::size_t interval_of(std::span<const std::uint64_t> starts, std::uint64_t value) {
  std::size_t first = 0;
  for (std::size_t size = starts.size(); size > 1; size -= size / 2) {
    first += starts[first + size / 2] <= value ? size / 2 : 0;
  }
  return first;
}

// As interval_of(), and quicker if the intervals are about equal. They are, where records are small
// enough for that to matter.
class IntervalFinder {
 public:
  // `bounds` has the start of each interval, and the end of the last, which is past the first
  // start.
  explicit IntervalFinder(std::span<const std::uint64_t> bounds)
      : bounds_(bounds),
        // The last may be short.
        density_(bounds.size() > 2 && bounds.end()[-2] > bounds[0]
                     ? static_cast<double>(bounds.size() - 2) /
                           static_cast<double>(bounds.end()[-2] - bounds[0])
                     : 0) {}

  // `place` counts from the first start.
  [[nodiscard]] std::size_t find(std::uint64_t place) const {
    const auto estimate =
        static_cast<std::int64_t>(static_cast<double>(static_cast<std::int64_t>(place)) * density_);
    const std::size_t guess = std::min<std::size_t>(estimate, bounds_.size() - 2);
    const std::uint64_t value = bounds_[0] + place;
    return bounds_[guess] <= value && value < bounds_[guess + 1] ? guess
                                                                 : interval_of(bounds_, value);
  }

 private:
  std::span<const std::uint64_t> bounds_;
  double density_;
};

}  // namespace forebay
