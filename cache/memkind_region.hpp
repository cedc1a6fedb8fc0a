#pragma once

#include "cache/region.hpp"

namespace forebay {

// Whether memkind is built in and installed. It is discontinued, so it is optional.
bool has_memkind();

// Zeroed memory of the nearest NUMA node in KMEM mode. Null without memkind, or without such a
// node. Nothing here keeps it within the node's size.
std::unique_ptr<Region> allocate_by_memkind(std::uint64_t size_bytes);

}  // namespace forebay
