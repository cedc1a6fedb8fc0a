#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "emulation/disk_layout.hpp"
#include "emulation/emulated_disk.hpp"

namespace forebay::cli {

struct DiskMount {
  std::filesystem::path directory;
  DiskProfile profile;
  std::optional<std::uint64_t> page_cache_bytes;  // Unset: no cap.
  bool keeps_pages = false;  // Whether a page that the kernel evicts before the cap does is free.
  std::function<void()> on_mounted;
  // Gives the value of the mount's extended attribute user.forebay.counters.
  std::function<std::string(const EmulatedDisk::Counters&)> describe;
};

// Serves `layout`, read-only through FUSE, until it is unmounted or SIGINT, SIGTERM or SIGHUP
// comes. Call it before the process has other threads. Throws Error if it cannot mount.
EmulatedDisk::Counters serve_disk(const DiskLayout& layout, const DiskMount& mount);

}  // namespace forebay::cli
