#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace forebay {

struct NumaNode {
  unsigned number;   // The kernel's.
  std::string kind;  // As hwloc has it: DRAM, NVM, CXL-DRAM and so on.
  std::uint64_t size_bytes;
  bool is_expansion;  // NVRAM in KMEM mode, or CXL: memory that ordinary allocations keep off.
  bool is_near;       // To the CPU that this thread is on.

  // What may be taken now without making the kernel reclaim, or kill.
  [[nodiscard]] std::uint64_t free_bytes() const;
};

// Those that this process may allocate from, as hwloc finds them. Throws Error.
std::vector<NumaNode> list_numa_nodes();

// Node `number`; or without one, the largest of the nearest expansion nodes. Throws Error.
NumaNode choose_numa_node(const std::vector<NumaNode>& nodes, std::optional<unsigned> number);

}  // namespace forebay
