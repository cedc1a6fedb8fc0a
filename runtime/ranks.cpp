#include "runtime/ranks.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "base/option_table.hpp"

namespace forebay {
namespace {

struct LauncherVariables {
  std::string_view name;
  const char* rank;
  const char* world_size;
  const char* local_rank;
  const char* local_size;  // Null if it has none.
};
constexpr auto kLaunchers = std::to_array<LauncherVariables>({
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", nullptr},
    {"Slurm", "SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", nullptr},
});

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<std::uint32_t> count_in(const char* name) {
  if (variable(name).empty()) return std::nullopt;
  return blaming(
      name, [&] { return static_cast<std::uint32_t>(parse_count(variable(name), 1U << 20U)); });
}

// A batch script has the variables of task 0, though it runs alone.
bool is_batch_script() {
  return !variable("SLURM_JOB_ID").empty() && variable("SLURM_STEP_ID").empty();
}

// 1 unless this host's tasks have the numbers from `first` on.
std::uint32_t slurm_neighbours(std::uint32_t first) {
  const std::string_view listed = variable("SLURM_GTIDS");
  std::string expected = std::to_string(first);
  std::uint32_t tasks = 1;
  while (expected.size() < listed.size()) expected += fmt::format(",{}", first + tasks++);
  return listed == expected ? tasks : 1;
}

}  // namespace

std::optional<Launcher> Launcher::from_environment() {
  for (const LauncherVariables& names : kLaunchers) {
    if (variable(names.world_size).empty() || (names.name == "Slurm" && is_batch_script()))
      continue;
    const std::optional<std::uint32_t> rank = count_in(names.rank);
    if (!rank) continue;
    const std::uint32_t world_size = count_in(names.world_size).value_or(1);
    if (*rank >= world_size) {
      throw OptionError(
          fmt::format("{} is {}, but {} is only {}; correct them, or set `rank` and `world-size`",
                      names.rank, *rank, names.world_size, world_size));
    }
    const std::uint32_t first = *rank - std::min(*rank, count_in(names.local_rank).value_or(0));
    const std::uint32_t size = names.local_size != nullptr ? count_in(names.local_size).value_or(1)
                                                           : slurm_neighbours(first);
    const bool are_neighbours = *rank < first + size && first + size <= world_size;
    return Launcher{names.name, *rank, world_size, are_neighbours ? first : *rank,
                    are_neighbours ? size : 1};
  }
  return std::nullopt;
}

Options with_ranks(Options options) {
  const bool asks = options.world_size != 1U && !(options.rank && options.world_size);
  const std::optional<Launcher> launcher = asks ? Launcher::from_environment() : std::nullopt;
  const std::uint32_t world_size = options.world_size.value_or(launcher ? launcher->world_size : 1);
  const bool is_launched = launcher && launcher->world_size == world_size;
  if (!options.rank && world_size > 1 && !is_launched) {
    throw OptionError(
        fmt::format("rank: it is not set, though `world-size` is {}; set it, or start the ranks "
                    "with torchrun, mpirun or srun",
                    world_size));
  }
  const std::uint32_t rank = options.rank.value_or(is_launched ? launcher->rank : 0);
  const std::uint32_t lanes = options.lanes.value_or(world_size);
  if (rank >= world_size) {
    throw OptionError(
        fmt::format("rank: {} is out of range for a `world-size` of {}; count from 0, and set both",
                    rank, world_size));
  }
  if (lanes % world_size != 0) {
    throw OptionError(fmt::format(
        "lanes: {} ranks cannot share {} lanes evenly; use a `world-size` that divides `lanes`",
        world_size, lanes));
  }
  if (options.batch_size % (lanes / world_size) != 0) {
    throw OptionError(
        fmt::format("batch-size: {0} cannot take an equal slice of each of a rank's {1} lanes; use "
                    "a multiple of {1}",
                    options.batch_size, lanes / world_size));
  }
  options.rank = rank;
  options.world_size = world_size;
  options.lanes = lanes;
  return options;
}

std::optional<std::string> doubt_about_ranks(const Options& stated) {
  if (stated.world_size || Launcher::from_environment()) return std::nullopt;
  const LauncherVariables& names = kLaunchers[0];
  const bool has_rank = !variable(names.rank).empty() && variable(names.rank) != "0";
  if (!has_rank && (variable(names.world_size).empty() || variable(names.world_size) == "1"))
    return std::nullopt;
  return fmt::format(
      "{} is set but {} is not, so this process gets all of the data; set both, or `world-size` to "
      "1",
      has_rank ? names.rank : names.world_size, has_rank ? names.world_size : names.rank);
}

std::optional<Launcher> launcher_of(const Options& options) try {
  const std::optional<Launcher> launcher = Launcher::from_environment();
  const bool agrees =
      launcher && launcher->rank == options.rank && launcher->world_size == options.world_size;
  return agrees ? launcher : std::nullopt;
} catch (const OptionError&) {
  return std::nullopt;  // The options were stated, then.
}

}  // namespace forebay
