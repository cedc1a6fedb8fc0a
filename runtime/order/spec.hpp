#pragma once

#include <string>

#include "base/options/table.hpp"

namespace forebay {

// The stretches of the file that are dealt to the lanes in turn: so many blocks of a cut at a size.
// With several lanes they depend on no budget, so that ranks agree on who has what.
struct Stripes {
  std::uint64_t block_bytes = 0;
  std::uint32_t blocks = 1;
};

// All that decides the order of a dataset's records. It is the same on every rank, and it is what a
// resume state holds.
struct OrderSpec {
  // With the sizes that `options` state, and 0 for the others. Unset ranks count as a single one.
  static OrderSpec stated_in(const Options& options) {
    return {.order = options.order,
            .seed = options.seed,
            .repeat = options.repeat,
            .drop_last = options.drop_last,
            .lanes = options.lanes.value_or(1),
            .global_batch_size = std::uint64_t{options.batch_size} * options.world_size.value_or(1),
            .block_bytes = options.block_size.value_or(0).bytes,
            .sub_dataset_bytes = options.sub_dataset_size.value_or(0).bytes,
            .rare_bytes = options.rare_size.value_or(0).bytes,
            .class_weights = options.class_weights,
            .weights = parse_weights(options.weights)};
  }

  Order order;
  std::uint64_t seed;
  std::uint32_t repeat;
  bool drop_last;
  std::uint32_t lanes;
  std::uint64_t global_batch_size;
  std::uint64_t block_bytes;
  std::uint64_t sub_dataset_bytes;
  std::uint64_t rare_bytes;
  std::string class_weights;
  std::uint32_t run_blocks = 1;  // As in a Roll. In any order, a run stays cached as a whole.
  Stripes stripes{};
  std::vector<double> weights{};  // Of the datasets that are mixed.
};

// One process of a distributed job.
struct Rank {
  static Rank stated_in(const Options& options) {
    return {options.rank.value_or(0), options.world_size.value_or(1)};
  }

  std::uint32_t number = 0;
  std::uint32_t world_size = 1;
};

}  // namespace forebay
