#include "runtime/ranks/launcher.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <vector>

#include "base/text.hpp"

namespace forebay {
namespace {

using Count = std::optional<std::uint32_t>;

constexpr std::uint32_t kMostRanks = 1U << 20U;
constexpr std::string_view kRankRemedy =
    "set `rank` and `world-size`, or `world-size` to 1 for all of the data";

std::string_view variable(const char* name) {
  const char* const value = name == nullptr ? nullptr : std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_set(const char* name) { return !variable(name).empty(); }

Count count_in(const char* name) {
  if (!is_set(name)) return std::nullopt;
  const Count count = integer_in<std::uint32_t>(variable(name));
  if (count && *count <= kMostRanks) return count;
  throw RankError(fmt::format("{}: {} is not a count of processes; correct it, or {}", name,
                              quote(variable(name)), kRankRemedy));
}

// A batch script and the shell of salloc have a task's variables, though they run alone. Their
// steps have special numbers, or none.
bool is_slurm_step() {
  const Count step = integer_in<std::uint32_t>(variable("SLURM_STEP_ID"));
  const bool is_special =
      is_set("SLURM_STEP_ID") ? !step || *step >= 0xFFFFFFF0 : is_set("SLURM_JOB_ID");
  return !is_special;
}

// Under `srun --pty`, only task 0 has the terminal, and the other tasks' shells exit at once.
bool has_slurm_tasks() {
  return is_slurm_step() && !(is_set("SLURM_PTY_PORT") && variable("SLURM_PROCID") == "0");
}

// This host's entry in a list such as "2(x3),1".
Count slurm_tasks_here() {
  std::uint32_t node = integer_in<std::uint32_t>(variable("SLURM_NODEID")).value_or(0);
  for (const std::string_view item : items_of(variable("SLURM_STEP_TASKS_PER_NODE"))) {
    const std::size_t times = item.find("(x");
    const Count nodes =
        times == std::string_view::npos
            ? 1
            : integer_in<std::uint32_t>(item.substr(times + 2, item.size() - times - 3));
    if (!nodes) return std::nullopt;
    if (node < *nodes) return integer_in<std::uint32_t>(item.substr(0, times));
    node -= *nodes;
  }
  return is_set("SLURM_GTIDS") ? Count(items_of(variable("SLURM_GTIDS")).size()) : std::nullopt;
}

// False under Slurm's cyclic distribution.
bool are_slurm_tasks_consecutive() {
  const std::vector<std::string_view> tasks = items_of(variable("SLURM_GTIDS"));
  const auto number = [](std::string_view task) { return integer_in<int>(task).value_or(0); };
  return tasks.empty() || number(tasks.back()) + 1LL == number(tasks[0]) + std::ssize(tasks);
}

struct Launcher {
  std::string_view name;
  const char* rank;
  const char* world_size;
  const char* local_rank;
  const char* local_size;  // Null if it has none, or no plain one.
  bool (*is_present)() = [] { return true; };
};

constexpr std::string_view kByHand = "the environment";
constexpr std::string_view kSlurm = "Slurm";

// The innermost come first: srun may start mpirun's daemons, and either may start torchrun.
constexpr auto kLaunchers = std::to_array<Launcher>({
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE",
     [] { return is_set("LOCAL_WORLD_SIZE"); }},
    {"DeepSpeed", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_SIZE",
     [] { return is_set("LOCAL_SIZE"); }},
    {kByHand, "RANK", "WORLD_SIZE", "LOCAL_RANK", nullptr},
    // It does not say how many processes a host has, so only the first host's know their ranks.
    {"Lightning", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_RANK", nullptr,
     [] { return variable("NODE_RANK") == "0" && !is_set("RANK"); }},
    {"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MVAPICH", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
     "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"MPICH", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS",
     [] { return is_set("MPI_LOCALRANKID"); }},
    {"PALS", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE",
     [] { return is_set("PALS_RANKID"); }},
    {kSlurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", nullptr, has_slurm_tasks},
    // srun sets these too, in its shells as well.
    {"PMI", "PMI_RANK", "PMI_SIZE", nullptr, nullptr, [] { return !is_set("SLURM_PROCID"); }},
});

// What one launcher's variables say.
struct Claim {
  explicit Claim(const Launcher& names)
      : by(names),
        rank(count_in(by.rank)),
        world_size(count_in(by.world_size)),
        local_rank(count_in(by.local_rank)),
        local_size(by.name == kSlurm ? slurm_tasks_here() : count_in(by.local_size)) {}

  [[nodiscard]] bool is_whole() const { return rank && world_size; }
  [[nodiscard]] bool agrees_with(const Claim& other) const {
    return (!rank || rank == other.rank) && (!world_size || world_size == other.world_size);
  }
  // The variable that tells of other ranks; null if none does.
  [[nodiscard]] const char* sign_of_many() const {
    return world_size > 1U   ? by.world_size
           : rank > 0U       ? by.rank
           : local_rank > 0U ? by.local_rank
           : local_size > 1U ? by.local_size
                             : nullptr;
  }

  const Launcher& by;
  Count rank;
  Count world_size;
  Count local_rank;
  Count local_size;
};

[[noreturn]] void lacks_half(const Claim& claim) {
  const char* const sign = claim.sign_of_many();
  throw RankError(fmt::format(
      "{} is {}, which means several ranks, but {} is not set, so the share of this one is "
      "unknown; set that too, or {}",
      sign, variable(sign), claim.rank ? claim.by.world_size : claim.by.rank, kRankRemedy));
}

void require_sound(const Claim& claim) {
  if (claim.rank >= claim.world_size) {
    throw RankError(fmt::format("{} is {}, but {} is only {}; correct them, or {}", claim.by.rank,
                                variable(claim.by.rank), claim.by.world_size,
                                variable(claim.by.world_size), kRankRemedy));
  }
  if (claim.by.name == kSlurm && is_set("SLURM_PTY_PORT")) {
    throw RankError(
        "this is one of several tasks under `srun --pty`, whose first takes itself for a lone "
        "shell; start them without --pty and with SLURM_PTY_PORT unset, or set `rank` and "
        "`world-size`");
  }
}

// `export RANK=$SLURM_PROCID`, before srun, gives every task the same.
void require_no_stale_rank(const Claim& chosen, const Claim& outer) {
  if (chosen.by.name != kByHand || !outer.is_whole() || outer.world_size != chosen.world_size ||
      outer.rank == chosen.rank || outer.world_size == 1U)
    return;
  throw RankError(
      fmt::format("RANK is {}, but {} is {}; was RANK exported before {} started the ranks? Unset "
                  "it, or set `rank` and `world-size`",
                  variable("RANK"), outer.by.rank, variable(outer.by.rank), outer.by.name));
}

std::vector<Claim> read_claims() {
  std::vector<Claim> claims;
  for (const Launcher& launcher : kLaunchers) {
    if (launcher.is_present()) claims.emplace_back(launcher);
  }
  return claims;
}

}  // namespace

std::optional<Launch> find_launch() {
  const std::vector<Claim> claims = read_claims();
  const auto chosen = std::ranges::find_if(claims, &Claim::is_whole);
  for (auto inner = claims.begin(); inner != chosen; ++inner) {
    const bool is_explained =
        chosen != claims.end() && chosen->world_size > 1U && inner->agrees_with(*chosen);
    if (inner->sign_of_many() != nullptr && !is_explained) lacks_half(*inner);
  }
  if (chosen == claims.end()) return std::nullopt;
  require_sound(*chosen);

  Launch launch{chosen->by.name, chosen->rank.value_or(0), chosen->world_size.value_or(1)};
  for (const Claim& claim : claims) require_no_stale_rank(*chosen, claim);
  // A script that sets RANK from its launcher's variables seldom sets the local ones.
  const auto local = std::ranges::find_if(chosen, claims.end(), [&](const Claim& claim) {
    return claim.agrees_with(*chosen) && claim.rank && claim.local_rank &&
           claim.local_rank < claim.local_size && claim.local_size <= launch.world_size;
  });
  if (local != claims.end()) {
    launch.local_rank = local->local_rank.value_or(0);
    launch.local_size = local->local_size.value_or(1);
    launch.is_consecutive =
        launch.local_rank <= launch.rank &&
        launch.rank - launch.local_rank + launch.local_size <= launch.world_size &&
        (local->by.name != kSlurm || are_slurm_tasks_consecutive());
  } else if (meets_on_loopback()) {
    launch.local_rank = launch.rank;
    launch.local_size = launch.world_size;
  }
  return launch;
}

std::optional<std::uint32_t> local_rank() {
  for (const Launcher& launcher : kLaunchers) {
    const Count number = integer_in<std::uint32_t>(variable(launcher.local_rank));
    if (number && launcher.is_present()) return number;
  }
  return std::nullopt;
}

bool meets_on_loopback() {
  const std::string_view address = variable("MASTER_ADDR");
  return address.starts_with("127.") || is_one_of(address, {"localhost", "::1"});
}

std::uint32_t allocated_cpus() {
  return integer_in<std::uint32_t>(variable("SLURM_CPUS_ON_NODE")).value_or(0);
}

std::optional<std::string> note_on_lone_task() {
  if (has_slurm_tasks() || integer_in<std::uint32_t>(variable("SLURM_NTASKS")) <= 1U)
    return std::nullopt;
  return fmt::format(
      "Slurm has room for {} tasks, but this process runs alone in {}, so it gets all of the data",
      variable("SLURM_NTASKS"), is_set("SLURM_PTY_PORT") ? "a shell" : "the job, without srun");
}

}  // namespace forebay
