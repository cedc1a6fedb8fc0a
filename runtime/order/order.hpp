#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "formats/block_layout.hpp"

namespace forebay {

// An epoch is a sequence of draws, each of one record. A visit is a stretch of draws during which
// one block is needed.
struct Visit {
  std::uint32_t block;
  std::uint64_t first_draw;
  std::uint64_t end_draw;
};

struct Draw {
  std::uint64_t id;
  std::uint64_t visit;  // The number, within the epoch, of the visit that covers it.
  std::uint32_t block;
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

// The order of every epoch: a pure function of the dataset and the order options, which knows
// nothing of caches or threads. Every epoch draws each record `repeat` times. Immutable.
class Ordering {
 public:
  virtual ~Ordering() = default;

  [[nodiscard]] virtual std::uint64_t visits_per_epoch() const = 0;
  // The most visits that can begin from the start of one to its end, itself included.
  [[nodiscard]] virtual std::uint64_t most_open_visits() const = 0;
  // The most bytes that those visits' blocks can have, in any epoch.
  [[nodiscard]] virtual std::uint64_t most_open_bytes() const = 0;
  // It must not outlive the Ordering.
  [[nodiscard]] virtual std::unique_ptr<EpochOrder> epoch(std::uint64_t number) const = 0;
};

// In both factories, `index` and `layout` must outlive the result.

// Deals each stretch of `sub_datasets` consecutive blocks, one to each sub-dataset, so that every
// sub-dataset spans the whole file. Each gets `repeat` passes, shuffled anew. With one sub-dataset
// this is a full shuffle, which does not depend on the layout.
std::unique_ptr<Ordering> make_sub_dataset_order(const Index& index, const BlockLayout& layout,
                                                 std::uint64_t sub_datasets, std::uint32_t repeat,
                                                 std::uint64_t seed);

// The most bytes that one of those sub-datasets can have.
std::uint64_t largest_sub_dataset_bytes(const BlockLayout& layout, std::uint64_t sub_datasets);

// By id, `repeat` times over.
std::unique_ptr<Ordering> make_stored_order(const Index& index, const BlockLayout& layout,
                                            std::uint32_t repeat);

}  // namespace forebay
