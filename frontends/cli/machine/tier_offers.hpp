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
  std::string flags;  // The flags that select it, quoted for a shell.
  bool is_ready;      // The flags work for this user unchanged.
};

// Lists the places, best first, from the mounts, sysfs and hwloc. Writes nothing. Hardware that
// needs setting up is reported to `notes`.
std::vector<TierOffer> find_tier_offers(Notes& notes);

}  // namespace forebay::cli
