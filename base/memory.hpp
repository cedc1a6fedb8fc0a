#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// What the kernel can tell of memory.
namespace forebay {

inline bool lies_in(std::span<const std::byte> bytes, const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) -
             reinterpret_cast<std::uintptr_t>(bytes.data()) <
         bytes.size();
}

// The machine's pages that hold a range of memory.
std::span<std::byte> whole_pages(std::span<const std::byte> range);
// How much of those pages is not in memory; all, if that cannot be told.
std::uint64_t absent_bytes(std::span<std::byte> pages);

// That is not in use on a NUMA node, even as page cache; 0 if that cannot be told.
std::uint64_t free_bytes_on_node(unsigned node);
// That this process could have as page cache, within the machine and within its cgroups (version
// 2).
std::uint64_t available_memory_bytes();

}  // namespace forebay
