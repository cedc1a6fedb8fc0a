#pragma once

#include "cache/medium.hpp"
#include "cache/numa_nodes.hpp"

namespace forebay {

// The memory of one NUMA node. If `cache` is on tmpfs, its files are bound to the node, and jobs
// share them; otherwise tiers are private, from memkind where that serves the node. Binding is
// strict, and the kernel kills a process that overfills a node, so back() refuses before that.
// `cache` may be null.
std::unique_ptr<Medium> numa_medium(const NumaNode& node, const CacheDirectory* cache);

}  // namespace forebay
