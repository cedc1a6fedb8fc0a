#include "device/locality.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <thread>

#include "base/cpus.hpp"
#include "emulation/emulated_gpu.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

// One of two sockets, each with one CPU, its own memory and a GPU.
std::string socket_xml(int number) {
  return fmt::format(
      R"(
    <object type="Package" os_index="{0}" {1}>
      <object type="NUMANode" os_index="{0}" {1}/>
      <object type="PU" os_index="{0}" {1}/>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[{0}b-{0}b]">
        <object type="PCIDev" pci_busid="0000:{0}b:00.0" pci_type="0302 [10de:2330] [10de:16c1] a1"/>
      </object>
    </object>)",
      number,
      fmt::format(
          R"(cpuset="0x{0}" complete_cpuset="0x{0}" nodeset="0x{0}" complete_nodeset="0x{0}")",
          number + 1));
}

class TwoSockets : public EngineTest {
 protected:
  void SetUp() override {
    cpu_set_t allowed;
    ASSERT_EQ(::sched_getaffinity(0, sizeof allowed, &allowed), 0);
    if (!CPU_ISSET(0, &allowed) || !CPU_ISSET(1, &allowed)) GTEST_SKIP() << "it needs CPUs 0 and 1";
    write_file(machine_ / "machine.xml", R"(<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" allowed_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3" allowed_nodeset="0x3">)" +
                                             socket_xml(0) + socket_xml(1) +
                                             "\n</object>\n</topology>\n");
  }

  TempDirectory machine_;
  Environment hwloc_{"HWLOC_THISSYSTEM=1 HWLOC_XMLFILE=" + (machine_ / "machine.xml").string()};
};

// How many CPUs this process's threads of that name may use, each.
std::vector<int> cpus_of_threads(const std::string& name) {
  std::vector<int> counts;
  for (const auto& thread : fs::directory_iterator("/proc/self/task")) {
    cpu_set_t cpus;
    if (read_start(thread.path() / "comm") == name + '\n' &&
        ::sched_getaffinity(std::stoi(thread.path().filename()), sizeof cpus, &cpus) == 0)
      counts.push_back(CPU_COUNT(&cpus));
  }
  return counts;
}

TEST_F(TwoSockets, GiveEachRankItsOwnGpuAndItsDecodersAllCpus) {
  write(std::vector(40, make_datum({3, 8, 8}, std::string(192, 'x'), 0)));
  const auto gpu = [](int number) {
    return std::make_shared<EmulatedGpu>(std::chrono::microseconds(0), number,
                                         fmt::format("0000:{}b:00.0", number));
  };
  const std::array gpus{gpu(0), gpu(1)};
  options_.device = "cuda";
  options_.raw = false;
  options_.flip = true;
  options_.threads = 1;
  Platform with_gpus = platform();
  with_gpus.gpus = std::make_shared<EmulatedGpus>(
      std::vector<std::shared_ptr<Accelerator>>(gpus.begin(), gpus.end()));
  // The third has to share.
  for (const int rank : {0, 1, 2}) {
    const Environment launched(fmt::format("RANK={0} LOCAL_RANK={0} WORLD_SIZE=3", rank));
    const std::size_t copied = gpus.at(rank % 2)->copied_bytes();
    const std::unique_ptr<Engine> engine = open(with_gpus);
    const std::optional<Batch> batch = engine->next(engine->start_epoch(0));
    gpus.at(rank % 2)->finish(nullptr);
    EXPECT_GT(gpus.at(rank % 2)->copied_bytes(), copied);
    EXPECT_EQ(engine->destination(), fmt::format("an emulated GPU, fed from CPUs {}", rank % 2));
    EXPECT_THAT(cpus_of_threads("forebay-refill"), ElementsAre(1));
    // A thread names itself once it runs.
    for (int i = 0; i < 10'000 && cpus_of_threads("forebay-image").empty(); ++i)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    EXPECT_THAT(cpus_of_threads("forebay-image"), ElementsAre(bound_cpus()));
  }
  options_.device = "cuda:0";
  const Environment launched("RANK=1 LOCAL_RANK=1 WORLD_SIZE=2");
  EXPECT_EQ(open(with_gpus)->gpu(), gpus[0].get());
}

TEST_F(TwoSockets, BindThreadsToTheSocketOfTheirGpu) {
  EXPECT_EQ(Locality("0000:0B:00.0").cpus(), "0");
  EXPECT_EQ(Locality("0000:77:00.0").cpus(), "");
  std::jthread([] {
    Locality("0000:1B:00.0").bind_this_thread();
    EXPECT_EQ(::sched_getcpu(), 1);
    // A thread bound to the other socket stays there.
    EXPECT_EQ(Locality("0000:0B:00.0").cpus(), "");
  }).join();
}

}  // namespace
}  // namespace forebay::test
