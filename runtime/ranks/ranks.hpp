#pragma once

#include <optional>

#include "forebay/options.hpp"
#include "runtime/ranks/launcher.hpp"

// Which rank a loader is, and what it has to share with others on its host.
namespace forebay {

// With `rank`, `world_size` and `lanes` set. Throws RankError unless they fit each other and the
// batch size.
Options with_ranks(Options options);

// These take options with their ranks.

// The launch, if it is where the options have their ranks from, or agrees with them.
std::optional<Launch> launch_of(const Options& options);

struct RankRange {
  std::uint32_t first;
  std::uint32_t count;
};
// The ranks that are known to be on this host, including this one.
RankRange ranks_on_host(const Options& options);

// How many CPUs this rank may keep busy: those it is bound to, or its part of the host's if that is
// fewer.
std::uint32_t own_cpus(const Options& options);

// The process's number on its host, which picks its GPU.
std::uint32_t own_local_rank(const Options& options);

}  // namespace forebay
