#include "frontends/cli/common/disk_flags.hpp"

#include "base/option_table.hpp"

namespace forebay::cli {

DiskProfile disk_profile_from(const Arguments& arguments, const std::string& prefix) {
  DiskProfile disk;
  if (const auto name = arguments.text(prefix + "profile"))
    disk = with_option_name(prefix + "profile", [&] { return DiskProfile::named(*name); });
  disk.rate = arguments.rate(prefix + "rate").value_or(disk.rate);
  if (const auto inner = arguments.rate(prefix + "inner-rate"))
    disk.slowdown = 1 - *inner / disk.rate;
  disk.seek_seconds = arguments.seconds(prefix + "seek-ms").value_or(disk.seek_seconds);
  disk.buffer_bytes = arguments.size(prefix + "buffer").value_or(disk.buffer_bytes);
  disk.latency_seconds = arguments.seconds(prefix + "latency-ms").value_or(disk.latency_seconds);
  disk.iops = arguments.count(prefix + "iops").value_or(disk.iops);
  return disk;
}

}  // namespace forebay::cli
