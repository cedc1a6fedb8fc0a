#pragma once

#include "runtime/plan/cost_model.hpp"

// How much should be open at once, given the blocks. Each function returns its best candidate.
namespace forebay {

// `wanted` is how many blocks a sub-dataset should mix.
Candidate best_sub_datasets(const CostModel& model, Candidate blocks, std::uint64_t wanted,
                            bool is_sorted);

// For a job with one rank. Runs have each of `run_blocks` in turn.
Candidate best_roll(const CostModel& model, const OrderedData& data, const Candidate& blocks,
                    std::span<const std::uint32_t> run_blocks);

}  // namespace forebay
