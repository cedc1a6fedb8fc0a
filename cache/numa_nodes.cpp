#include "cache/numa_nodes.hpp"

#include <fmt/core.h>
#include <fmt/format.h>
#include <hwloc.h>
#include <sched.h>

#include <memory>

#include "base/memory.hpp"
#include "base/posix.hpp"
#include "base/shared_library.hpp"
#include "base/units.hpp"
#include "forebay/error.hpp"

#define HWLOC(name) FOREBAY_SYMBOL(hwloc(), hwloc_##name)

namespace forebay {
namespace {

const SharedLibrary& hwloc() {
  static const SharedLibrary library("libhwloc.so.15", "libhwloc15");
  return library;
}

bool is_expansion(const hwloc_obj& node, std::string_view kind) {
  // Fast memories may come through the same driver, and are too precious to hold a dataset.
  if (kind == "HBM" || kind == "MCDRAM" || kind == "GPUMemory") return false;
  return kind == "NVM" || kind == "SPM" || kind.starts_with("CXL") ||
         hwloc_obj_get_info_by_name(const_cast<hwloc_obj*>(&node), "DAXDevice") != nullptr;
}

}  // namespace

std::uint64_t NumaNode::free_bytes() const {
  // The kernel's own reserve, and room for a block that another job takes at the same moment.
  return left_after(free_bytes_on_node(number), size_bytes / 64 + 32 * kMiB);
}

std::vector<NumaNode> list_numa_nodes() {
  hwloc_topology_t made = nullptr;
  const bool is_made = HWLOC(topology_init)(&made) == 0;
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> topology(
      made, HWLOC(topology_destroy));
  // Without this flag, hwloc moves the user's thread from one CPU to the next.
  if (is_made) HWLOC(topology_set_flags)(made, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (!is_made || HWLOC(topology_load)(made) != 0)
    throw Error(fmt::format("hwloc cannot list the NUMA nodes: {}; mount /sys", errno_text()));

  std::vector<NumaNode> nodes;
  for (const hwloc_obj* node = HWLOC(get_obj_by_depth)(made, HWLOC_TYPE_DEPTH_NUMANODE, 0);
       node != nullptr; node = node->next_cousin) {
    const std::string kind = node->subtype != nullptr ? node->subtype : "DRAM";
    nodes.push_back({node->os_index, kind, node->attr->numanode.local_memory,
                     is_expansion(*node, kind),
                     HWLOC(bitmap_isset)(node->cpuset, ::sched_getcpu()) != 0});
  }
  return nodes;
}

NumaNode choose_numa_node(const std::vector<NumaNode>& nodes, std::optional<unsigned> number) {
  std::optional<NumaNode> best;
  std::vector<unsigned> numbers;
  for (const NumaNode& node : nodes) {
    if (node.size_bytes == 0) continue;
    numbers.push_back(node.number);
    if (number ? node.number != *number : !node.is_expansion) continue;
    if (!best ||
        std::tie(node.is_near, node.size_bytes) > std::tie(best->is_near, best->size_bytes))
      best = node;
  }
  if (best) return *best;
  throw Error(
      fmt::format("tier: {}; the nodes with memory are {}: name one, as in numa:{}, or set `tier` "
                  "to auto or emulated",
                  number ? fmt::format("there is no NUMA node {} to allocate from", *number)
                         : "no NUMA node is known to be NVRAM (KMEM) or CXL",
                  fmt::join(numbers, ", "), numbers.empty() ? 0 : numbers.back()));
}

}  // namespace forebay
