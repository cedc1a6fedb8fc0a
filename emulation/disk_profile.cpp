#include "emulation/disk_profile.hpp"

#include <array>
#include <cmath>

#include "base/options/table.hpp"

namespace forebay {
namespace {

// docs/emulation.md gives the sources of these figures.
constexpr auto kDiskProfiles = std::to_array<DiskProfile>({
    {},
    {.name = "hdd", .rate = 175e6, .slowdown = 1 - 83.0 / 175, .seek_seconds = 0.0124},
    {.name = "gp3",
     .rate = 125 * kMiB,
     .seek_seconds = 0,
     .buffer_bytes = 0,
     .latency_seconds = 0.001,
     .iops = 3000},
    {.name = "nfs", .rate = 117e6, .latency_seconds = 0.0005},
    {.name = "share",
     .rate = 1.1e9,
     .seek_seconds = 0,
     .buffer_bytes = 0,
     .latency_seconds = 0.002,
     .metadata_seconds = 0.002},
});

}  // namespace

DiskProfile DiskProfile::named(std::string_view name) { return find_named(kDiskProfiles, name); }

double DiskProfile::mean_rate() const {
  return slowdown == 0 ? rate : rate * slowdown / -std::log1p(-slowdown);
}

}  // namespace forebay
