#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// Queries about this process's and this machine's memory.
namespace forebay {

inline bool lies_in(std::span<const std::byte> bytes, const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) -
             reinterpret_cast<std::uintptr_t>(bytes.data()) <
         bytes.size();
}

// The machine's pages that hold a range of memory.
std::span<std::byte> whole_pages(std::span<const std::byte> range);
// How many bytes of `pages` are not in memory; all of them if mincore fails.
std::uint64_t absent_bytes(std::span<std::byte> pages);

// A NUMA node's free memory, not counting page cache; 0 if unknown.
std::uint64_t free_bytes_on_node(unsigned node);
// The memory this process could use as page cache, within the machine's and cgroup v2's limits.
std::uint64_t available_memory_bytes();

}  // namespace forebay
