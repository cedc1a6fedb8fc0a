#pragma once

#include <cstdint>

namespace forebay {

// How many CPUs the calling thread is bound to.
std::uint32_t bound_cpus();
// How many CPUs the thread's cgroup allows.
std::uint32_t allowed_cpus();

}  // namespace forebay
