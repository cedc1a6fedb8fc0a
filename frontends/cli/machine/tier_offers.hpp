#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/notes.hpp"

namespace forebay::cli {

// Somewhere on this machine that a cache could be.
struct TierOffer {
  enum class Kind { dax, numa, solid_state, tmpfs, other_disk };  // The best first.

  Kind kind;
  std::string place;  // A mount point, or a NUMA node.
  std::string description;
  std::uint64_t free_bytes;
  std::string flags;  // That choose it, quoted for a shell.
  bool is_ready;      // They work for this user as they are.
};

// The best first, from the mounts, sysfs and hwloc; nothing is written. What would be on offer if
// it were set up goes to `notes`.
std::vector<TierOffer> find_tier_offers(Notes& notes);

}  // namespace forebay::cli
