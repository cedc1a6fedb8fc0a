#include "runtime/ranks/ranks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/cpus.hpp"

namespace forebay {
namespace {

// The launch of the whole job, which may have more processes than the loader has ranks.
std::optional<Launch> launch_around(const Options& options) {
  const std::uint32_t rank = options.rank.value_or(0);
  const std::uint32_t ranks = options.world_size.value_or(1);
  std::optional<Launch> launch;
  try {
    launch = find_launch();
  } catch (const RankError&) {
    launch.reset();  // The ranks were stated, then.
  }
  if (launch && launch->world_size >= ranks) return launch;
  // As under torch.multiprocessing.spawn.
  return meets_on_loopback() ? std::optional(Launch{"", rank, ranks, rank, ranks}) : std::nullopt;
}

}  // namespace

Options with_ranks(Options options) {
  const bool asks = options.world_size != 1U && !(options.rank && options.world_size);
  const std::optional<Launch> launch = asks ? find_launch() : std::nullopt;
  const std::uint32_t world_size = options.world_size.value_or(launch ? launch->world_size : 1);
  const bool is_launched = launch && launch->world_size == world_size;
  if (!options.rank && world_size > 1 && !is_launched) {
    throw RankError(
        fmt::format("rank: it is not set, though `world-size` is {}; set it, or start the ranks "
                    "with torchrun, mpirun or srun",
                    world_size));
  }
  const std::uint32_t rank = options.rank.value_or(is_launched ? launch->rank : 0);
  const std::uint32_t lanes = options.lanes.value_or(world_size);
  if (rank >= world_size) {
    throw RankError(
        fmt::format("rank: {} is out of range for a `world-size` of {}; count from 0, and set both",
                    rank, world_size));
  }
  if (lanes % world_size != 0) {
    throw RankError(fmt::format(
        "lanes: {} ranks cannot share {} lanes evenly; use a `world-size` that divides `lanes`",
        world_size, lanes));
  }
  if (options.batch_size % (lanes / world_size) != 0) {
    throw RankError(
        fmt::format("batch-size: {0} cannot take an equal slice of each of a rank's {1} lanes; use "
                    "a multiple of {1}",
                    options.batch_size, lanes / world_size));
  }
  options.rank = rank;
  options.world_size = world_size;
  options.lanes = lanes;
  return options;
}

std::optional<Launch> launch_of(const Options& options) {
  const std::optional<Launch> launch = launch_around(options);
  const bool agrees =
      launch && launch->rank == options.rank && launch->world_size == options.world_size;
  return agrees ? launch : std::nullopt;
}

RankRange ranks_on_host(const Options& options) {
  const std::optional<Launch> launch = launch_of(options);
  if (!launch || !launch->is_consecutive) return {options.rank.value_or(0), 1};
  return {launch->rank - launch->local_rank, launch->local_size};
}

std::uint32_t own_cpus(const Options& options) {
  // A rank that reads all of the data often works alone, as when rank 0 evaluates.
  const std::optional<Launch> launch =
      options.world_size > 1U ? launch_around(options) : std::nullopt;
  if (!launch || launch->local_size == 1) return bound_cpus();
  // Slurm may confine each task to its own CPUs, which hides the others'.
  const std::uint32_t host_cpus = std::max(allowed_cpus(), allocated_cpus());
  return std::clamp(host_cpus / launch->local_size, 1U, bound_cpus());
}

std::uint32_t own_local_rank(const Options& options) {
  if (const std::optional<std::uint32_t> stated = local_rank()) return *stated;
  const std::optional<Launch> launch = launch_around(options);
  return launch ? launch->local_rank : 0;
}

}  // namespace forebay
