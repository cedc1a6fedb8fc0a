#include <fmt/core.h>
#include <sched.h>

#include <thread>

#include "base/cpus.hpp"
#include "runtime/ranks/ranks.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

// "5 of 8, with 4+4": its rank and all ranks, and the first and the count on its host.
std::string place_under(const std::string& settings, const Options& stated = {}) {
  const Environment environment(settings);
  const Options options = with_ranks(stated);
  const RankRange local = ranks_on_host(options);
  return fmt::format("{} of {}, with {}+{}", options.rank.value_or(0),
                     options.world_size.value_or(0), local.first, local.count);
}

std::string refusal_under(const std::string& settings) {
  return message_of<RankError>([&] { place_under(settings); });
}

std::string srun(const std::string& more) {
  return "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=8 " + more;
}

TEST(Launchers, EachSayWhichRankThisIsAndWhoSharesItsHost) {
  const std::string task = srun("SLURM_PROCID=5 SLURM_LOCALID=1 SLURM_GTIDS=4,5,6,7 ");
  for (const std::string& settings : std::vector<std::string>{
           "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4",
           "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_SIZE=4",
           std::string("OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 ") +
               "OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=4",
           std::string("MV2_COMM_WORLD_RANK=5 MV2_COMM_WORLD_SIZE=8 ") +
               "MV2_COMM_WORLD_LOCAL_RANK=1 MV2_COMM_WORLD_LOCAL_SIZE=4",
           "PMI_RANK=5 PMI_SIZE=8 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=4",
           "PALS_RANKID=5 PMI_SIZE=8 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4", task,
           task + "PMI_RANK=5 PMI_SIZE=8", task + "RANK=5 WORLD_SIZE=8", task + "WORLD_SIZE=8",
           task + "LOCAL_RANK=1",
           srun("SLURM_PROCID=5 SLURM_LOCALID=1 SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=2(x2),4")})
    EXPECT_EQ(place_under(settings), "5 of 8, with 4+4") << settings;

  EXPECT_EQ(place_under(""), "0 of 1, with 0+1");
  EXPECT_EQ(place_under("PMI_RANK=5 PMI_SIZE=8"), "5 of 8, with 5+1");
  EXPECT_EQ(place_under(srun("SLURM_PROCID=5 SLURM_LOCALID=2 SLURM_GTIDS=1,3,5,7")),
            "5 of 8, with 5+1");
  EXPECT_EQ(place_under("NODE_RANK=0 LOCAL_RANK=1 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1"),
            "1 of 2, with 0+2");
  EXPECT_EQ(place_under("MASTER_ADDR=localhost", {.rank = 2, .world_size = 4}), "2 of 4, with 0+4");
}

TEST(Launchers, NestWithTheInnermostFirstAndGiveWayToOptions) {
  const std::string nested =
      srun("SLURM_PROCID=2 RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4");
  EXPECT_EQ(place_under(nested), "5 of 8, with 4+4");
  EXPECT_EQ(place_under(nested, {.world_size = 1}), "0 of 1, with 0+1");
  EXPECT_EQ(place_under(nested, {.rank = 1, .world_size = 2}), "1 of 2, with 1+1");
  EXPECT_THAT(message_of<RankError>([&] { place_under(nested, {.world_size = 2}); }),
              HasSubstr("rank: it is not set"));
  EXPECT_EQ(place_under(srun("SLURM_PROCID=1 PMI_RANK=3 PMI_SIZE=4 MPI_LOCALRANKID=1 "
                             "MPI_LOCALNRANKS=2")),
            "3 of 4, with 2+2");
}

TEST(Launchers, DoNotIncludeSlurmsScriptsAndShells) {
  const std::string job = "SLURM_JOB_ID=7 SLURM_NTASKS=8 ";
  for (const std::string& settings : std::vector<std::string>{
           job, job + "SLURM_PROCID=0", job + "SLURM_PROCID=0 SLURM_STEP_ID=-5",
           job + "SLURM_PROCID=0 SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=8",
           srun("SLURM_PROCID=0 SLURM_PTY_PORT=4000 PMI_RANK=0 PMI_SIZE=8")}) {
    EXPECT_EQ(place_under(settings), "0 of 1, with 0+1") << settings;
    const Environment environment(settings);
    EXPECT_THAT(note_on_lone_task().value_or(""), HasSubstr("runs alone")) << settings;
  }
}

TEST(Launchers, ThatTellOfManyRanksButNotWhichThisIsAreRefused) {
  for (const auto& [settings, cause] : std::vector<std::pair<std::string, std::string>>{
           {"WORLD_SIZE=8", "RANK is not set"},
           {"RANK=3", "WORLD_SIZE is not set"},
           {"LOCAL_RANK=1", "LOCAL_RANK is 1"},
           {"NODE_RANK=1 LOCAL_RANK=0 WORLD_SIZE=8", "RANK is not set"},
           {"PALS_RANKID=0 PALS_LOCAL_RANKID=0 PALS_LOCAL_SIZE=4", "PMI_SIZE is not set"},
           {srun("SLURM_PROCID=1 WORLD_SIZE=32"), "WORLD_SIZE is 32"},
           {srun("SLURM_PROCID=1 SLURM_PTY_PORT=4000"), "srun --pty"},
           {srun("SLURM_PROCID=1 RANK=0 WORLD_SIZE=8"), "exported before Slurm"},
           {"RANK=8 WORLD_SIZE=8", "is only 8"},
           {"RANK=two WORLD_SIZE=8", "RANK: 'two'"}}) {
    EXPECT_THAT(refusal_under(settings), HasSubstr(cause)) << settings;
    EXPECT_EQ(place_under(settings, {.world_size = 1}), "0 of 1, with 0+1") << settings;
  }
}

TEST(Launchers, LeaveEachRankItsOwnCpusOnce) {
  const auto cpus_under = [](const std::string& settings) {
    const Environment environment(settings);
    return own_cpus(with_ranks({}));
  };
  const std::string pair = "RANK=0 WORLD_SIZE=2 LOCAL_RANK=0 LOCAL_WORLD_SIZE=2";
  EXPECT_EQ(cpus_under(""), bound_cpus());
  EXPECT_EQ(cpus_under(pair), std::clamp(allowed_cpus() / 2, 1U, bound_cpus()));
  // Slurm has given each of the two as many as this process has.
  EXPECT_EQ(cpus_under(fmt::format("{} SLURM_CPUS_ON_NODE={}", pair, 2 * bound_cpus())),
            bound_cpus());

  std::jthread([all = allowed_cpus()] {
    cpu_set_t one{};
    CPU_SET(::sched_getcpu(), &one);
    ASSERT_EQ(::sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(allowed_cpus(), all);
    EXPECT_EQ(bound_cpus(), 1);
  }).join();
}

}  // namespace
}  // namespace forebay::test
