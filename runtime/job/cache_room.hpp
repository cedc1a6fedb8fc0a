#pragma once

#include "runtime/job/job.hpp"

// How much room the cache has for a job's blocks, and the plan for that room.
namespace forebay {

// What `cache-size` leaves for blocks.
std::uint64_t stated_block_room(const Context& context, const Dataset& dataset);

// The best plan for the room that the cache has now. It notes why, if that is less than stated.
Plan plan_now(const Job& job, std::optional<ShimBudget> shim = {});

// Warns if the placement has records read singly.
void warn_of_single_reads(const Job& job, const Placement& placement);

}  // namespace forebay
