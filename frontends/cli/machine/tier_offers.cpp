#include "frontends/cli/machine/tier_offers.hpp"

#include <fmt/core.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <set>

#include "base/memory.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cache/default_cache.hpp"
#include "cache/numa_nodes.hpp"
#include "forebay/error.hpp"

namespace forebay::cli {
namespace {

namespace fs = std::filesystem;
using Kind = TierOffer::Kind;

// Suggests 90% of free NVRAM, which has few other uses, and half of anything else.
std::string size_flag(const TierOffer& offer) {
  const std::uint64_t bytes =
      offer.kind <= Kind::numa ? offer.free_bytes / 10 * 9 : offer.free_bytes / 2;
  return bytes >= 10 * kGiB ? fmt::format("--cache-size {}G", bytes / kGiB)
                            : fmt::format("--cache-size {}M", bytes / kMiB);
}

// The cache directory to suggest on a mount, and the directory that must be writable for it.
// Prefers the default cache, if that lies on the mount.
std::pair<fs::path, fs::path> cache_on(const fs::path& mount, dev_t device) {
  try {
    const fs::path root = DefaultCache::find().root;
    fs::path existing = root;
    struct stat status {};
    while (::stat(existing.c_str(), &status) != 0 && existing.has_relative_path())
      existing = existing.parent_path();
    if (status.st_dev == device) return {root, existing};
  } catch (const Error&) {
    // There is no default.
  }
  return {mount, mount};
}

// An attribute of a block device's request queue. A partition uses its disk's.
std::optional<int> queue_figure(dev_t device, const char* name) {
  const fs::path node = fmt::format("/sys/dev/block/{}:{}", major(device), minor(device));
  for (const char* const queue : {"queue", "../queue"}) {
    if (int figure = 0; std::ifstream(node / queue / name) >> figure) return figure;
  }
  return std::nullopt;
}

// nullopt if the mount cannot hold a cache. Remote file systems are never touched: they may hang.
std::optional<TierOffer> offer_of(mntent& mount, std::set<dev_t>& seen, Notes& notes) {
  const std::string place = mount.mnt_dir;
  const std::string type = mount.mnt_type;
  const bool is_tmpfs = type == "tmpfs";
  const bool is_systems =
      place != "/dev/shm" &&
      std::ranges::any_of(std::array{"/run/", "/sys/", "/dev/", "/proc/", "/boot/"},
                          [&](const char* start) { return (place + '/').starts_with(start); });
  struct stat status {};
  struct statvfs space {};
  if ((!is_tmpfs && !std::string_view(mount.mnt_fsname).starts_with("/dev/")) || is_systems ||
      ::hasmntopt(&mount, "ro") != nullptr || ::stat(place.c_str(), &status) != 0 ||
      !S_ISDIR(status.st_mode) || ::statvfs(place.c_str(), &space) != 0 ||
      !seen.insert(status.st_dev).second) {
    return std::nullopt;
  }
  struct stat node {};
  const dev_t device =
      ::stat(mount.mnt_fsname, &node) == 0 && S_ISBLK(node.st_mode) ? node.st_rdev : status.st_dev;

  const auto [cache, existing] = cache_on(place, status.st_dev);
  TierOffer offer{Kind::other_disk,
                  place,
                  type + " on a disk that rotates, or does not say",
                  space.f_bavail * space.f_frsize,
                  "--cache " + shell_word(cache.string()),
                  ::access(existing.c_str(), W_OK) == 0};
  const char* const dax = ::hasmntopt(&mount, "dax");
  if (is_tmpfs) {
    offer.kind = Kind::tmpfs;
    offer.description = "tmpfs, which takes DRAM";
    offer.free_bytes = std::min(offer.free_bytes, available_memory_bytes());
  } else if (dax != nullptr && (dax[3] != '=' || std::string_view(dax).starts_with("dax=always"))) {
    offer.kind = Kind::dax;
    offer.description = type + " with DAX";
    offer.flags = "--tier dax " + offer.flags;
  } else if (queue_figure(device, "rotational") == 0) {
    offer.kind = Kind::solid_state;
    offer.description = fmt::format("{} on {}, solid-state", type, mount.mnt_fsname);
    if (queue_figure(device, "dax") == 1 &&
        std::string_view(mount.mnt_fsname).starts_with("/dev/pmem"))
      notes.note(fmt::format("{} is on NVRAM, but not mounted with -o dax", place));
  }
  if (!offer.is_ready) offer.description += "; name a directory there that you can write";
  return offer;
}

void add_mounts(std::vector<TierOffer>& offers, Notes& notes) {
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent("/proc/self/mounts", "r"),
                                                    ::endmntent);
  if (!table) return notes.note("no file system is listed, since /proc is not mounted");
  std::set<dev_t> seen;
  while (mntent* const mount = ::getmntent(table.get())) {
    if (auto offer = offer_of(*mount, seen, notes)) offers.push_back(std::move(*offer));
  }
}

void add_nodes(std::vector<TierOffer>& offers, Notes& notes) {
  try {
    for (const NumaNode& node : list_numa_nodes()) {
      if (!node.is_expansion) continue;
      const std::uint64_t free_bytes = node.free_bytes();
      std::error_code none;
      const bool can_share = fs::space("/dev/shm", none).available >= free_bytes && !none;
      offers.push_back(
          {Kind::numa, fmt::format("NUMA node {}", node.number),
           node.kind +
               (can_share ? "" : "; for jobs to share it, name a `cache` on a tmpfs as large"),
           free_bytes,
           fmt::format("--tier numa:{}{}", node.number, can_share ? " --cache /dev/shm" : ""),
           true});
    }
  } catch (const Error& error) {
    notes.note(error.what());
  }
}

void note_idle_devices(Notes& notes) {
  std::error_code none;
  for (const auto& device : fs::directory_iterator("/sys/bus/dax/devices", none)) {
    if (fs::read_symlink(device.path() / "driver", none).filename() == "kmem") continue;
    notes.note(
        fmt::format("{0} is device DAX, which is no tier; to make it a NUMA node, run: daxctl "
                    "reconfigure-device -m system-ram {0}",
                    device.path().filename().string()));
  }
}

}  // namespace

std::vector<TierOffer> find_tier_offers(Notes& notes) {
  std::vector<TierOffer> offers;
  add_mounts(offers, notes);
  add_nodes(offers, notes);
  note_idle_devices(notes);
  for (TierOffer& offer : offers) offer.flags = fmt::format("{} {}", offer.flags, size_flag(offer));
  std::ranges::stable_sort(offers, [](const TierOffer& a, const TierOffer& b) {
    return std::tie(a.kind, b.free_bytes) < std::tie(b.kind, a.free_bytes);
  });
  return offers;
}

}  // namespace forebay::cli
