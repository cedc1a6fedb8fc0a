#include "device/locality.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <thread>

#include "tests/support/files.hpp"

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

TEST(Locality, BindsThreadsToTheSocketOfTheirGpu) {
  cpu_set_t allowed;
  ASSERT_EQ(::sched_getaffinity(0, sizeof allowed, &allowed), 0);
  if (!CPU_ISSET(0, &allowed) || !CPU_ISSET(1, &allowed)) GTEST_SKIP() << "it needs CPUs 0 and 1";
  const TempDirectory directory;
  write_file(directory / "machine.xml", R"(<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" allowed_cpuset="0x3" nodeset="0x3" complete_nodeset="0x3" allowed_nodeset="0x3">)" +
                                            socket_xml(0) + socket_xml(1) +
                                            "\n</object>\n</topology>\n");
  ::setenv("HWLOC_XMLFILE", (directory / "machine.xml").c_str(), 1);
  ::setenv("HWLOC_THISSYSTEM", "1", 1);

  EXPECT_EQ(Locality("0000:0B:00.0").cpus(), "0");
  EXPECT_EQ(Locality("0000:77:00.0").cpus(), "");
  std::jthread([] {
    Locality("0000:1B:00.0").bind_this_thread();
    EXPECT_EQ(::sched_getcpu(), 1);
    // A thread bound to the other socket stays there.
    EXPECT_EQ(Locality("0000:0B:00.0").cpus(), "");
  }).join();
  ::unsetenv("HWLOC_XMLFILE");
  ::unsetenv("HWLOC_THISSYSTEM");
}

}  // namespace
}  // namespace forebay::test
