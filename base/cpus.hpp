#pragma once

#include <sched.h>

#include <cstdint>
#include <cstring>
#include <future>

namespace forebay {

// How many CPUs the calling thread is bound to.
inline std::uint32_t bound_cpus() {
  cpu_set_t cpus;
  // The call fails only if the machine has more CPUs than the set can name.
  if (::sched_getaffinity(0, sizeof cpus, &cpus) != 0) return CPU_SETSIZE;
  return static_cast<std::uint32_t>(CPU_COUNT(&cpus));
}

// How many CPUs the thread's cgroup allows.
inline std::uint32_t allowed_cpus() {
  // A thread that asks for every CPU gets the CPUs that its cgroup allows.
  const auto ask_for_all = [] {
    cpu_set_t all;
    std::memset(&all, 0xFF, sizeof all);
    ::sched_setaffinity(0, sizeof all, &all);
    return bound_cpus();
  };
  return std::async(std::launch::async, ask_for_all).get();
}

}  // namespace forebay
