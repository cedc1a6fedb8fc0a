#pragma once

#include <cstdint>

namespace forebay {

// How many CPUs the calling thread is bound to.
std::uint32_t bound_cpus();
// How many it could be bound to: those of its control group.
std::uint32_t allowed_cpus();

}  // namespace forebay
