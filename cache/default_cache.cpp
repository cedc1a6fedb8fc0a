#include "cache/default_cache.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "base/units.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

// As statfs() gives them.
constexpr auto kShareTypes = std::to_array<std::uint32_t>({
    NFS_SUPER_MAGIC,  //
    V9FS_MAGIC, AFS_SUPER_MAGIC, AFS_FS_MAGIC,
    0x65735546,  // FUSE
    0xFF534D42,  // CIFS
    0xFE534D42,  // SMB2
    0x00C36400,  // Ceph
    0x0BD00BD0,  // Lustre
    0x47504653,  // GPFS
    0x19830326,  // BeeGFS
    0xAAD7AAEA,  // PanFS
    0x18031977,  // WEKA
});

std::filesystem::path cache_home() {
  const char* const xdg = std::getenv("XDG_CACHE_HOME");
  if (xdg != nullptr && *xdg == '/') return xdg;
  const char* const home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') throw Error("neither XDG_CACHE_HOME nor HOME is set");
  return std::filesystem::path(home) / ".cache";
}

// Not tmpfs, where the cache would take the trainer's memory.
bool is_writable_disk(const char* folder) {
  struct statfs status {};
  return folder != nullptr && *folder == '/' && ::statfs(folder, &status) == 0 &&
         status.f_type != TMPFS_MAGIC && !is_on_share(folder) && ::access(folder, W_OK) == 0;
}

}  // namespace

DefaultCache DefaultCache::find() {
  const std::filesystem::path usual = cache_home() / "forebay";
  if (!is_on_share(usual)) return {usual};
  // TMPDIR first, since a scheduler sets it to the disk that jobs are meant to use.
  for (const char* const folder :
       std::array<const char*, 3>{std::getenv("TMPDIR"), "/var/tmp", "/tmp"}) {
    if (is_writable_disk(folder)) return {folder, true};
  }
  return {usual};
}

bool is_on_share(std::filesystem::path path) {
  struct statfs status {};
  while (::statfs(path.c_str(), &status) != 0 && path.has_relative_path())
    path = path.parent_path();
  return std::ranges::count(kShareTypes, static_cast<std::uint32_t>(status.f_type)) > 0;
}

double probe_write_rate(const CacheDirectory& cache) {
  constexpr std::uint64_t kProbeBytes = 32 * kMiB;
  const CacheFile file = cache.unnamed_file(0);
  const std::vector<std::byte> piece(kMiB, std::byte{1});
  const auto start = Clock::now();
  int code = 0;
  for (std::uint64_t done = 0; done < kProbeBytes && code == 0; done += piece.size())
    code = write_at(file.fd.get(), done, piece);
  if (code == 0 && ::fdatasync(file.fd.get()) != 0) code = errno;
  if (code != 0) throw Error("cannot write to " + cache.path().string() + ": " + errno_text(code));
  return kProbeBytes / seconds_since(start);
}

}  // namespace forebay
