#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "forebay/error.hpp"
#include "frontends/cli/common/commands.hpp"
#include "frontends/cli/common/report.hpp"
#include "frontends/cli/machine/disk_mount.hpp"

namespace forebay::cli {
namespace {

namespace fs = std::filesystem;

Json to_json(const EmulatedDisk::Counters& counters) {
  return {{"bytes", counters.disk.bytes},
          {"seeks", counters.disk.seeks},
          {"requests", counters.disk.requests},
          {"busy_seconds", counters.disk.busy_seconds},
          {"late_replies", counters.late_replies}};
}

// Empty, so that the mount cannot hide the files that it serves.
void prepare_mount_point(const fs::path& directory) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (!error && fs::is_empty(directory, error)) return;
  throw Error(fmt::format("{}: cannot mount here: {}; {}", directory.string(),
                          error ? error.message() : "it is not empty",
                          error == std::errc::not_connected
                              ? "clear the dead mount with `fusermount3 -u`"
                              : "name a new or empty directory"));
}

std::string describe(const DiskProfile& profile) {
  std::string text = format_rate(profile.rate);
  if (profile.slowdown != 0)
    text += fmt::format(" ({} at its end)", format_rate(profile.rate_at(1)));
  if (profile.iops > 0) text += fmt::format(", {} IOPS", profile.iops);
  if (profile.latency_seconds > 0)
    text += fmt::format(", {:g} ms of latency", profile.latency_seconds * 1000);
  if (profile.metadata_seconds > 0)
    text += fmt::format(", {:g} ms an open or a look-up", profile.metadata_seconds * 1000);
  return fmt::format("{} and {:g} ms a seek", text, profile.seek_seconds * 1000);
}

void run_emulate_disk(const Arguments& arguments) {
  DiskMount mount;
  mount.profile = disk_profile_from(arguments, "");
  mount.page_cache_bytes = arguments.size("page-cache");
  mount.keeps_pages = arguments.has("keep-pages");
  if (mount.keeps_pages && !mount.page_cache_bytes)
    throw OptionError("--keep-pages: it needs a size to keep; add --page-cache SIZE");
  mount.directory = arguments.operand(1);
  mount.describe = [](const EmulatedDisk::Counters& counters) { return to_json(counters).dump(); };
  mount.on_mounted = [&] {
    fmt::print(stderr, "forebay: {} is an emulated disk of {}; Ctrl-C unmounts it\n",
               mount.directory.string(), describe(mount.profile));
  };

  const DiskLayout layout(arguments.operand(0));
  prepare_mount_point(mount.directory);
  const EmulatedDisk::Counters counters = serve_disk(layout, mount);
  if (arguments.has("json")) return print_json(to_json(counters));
  print_row("emulated", fmt::format("{} in {} requests, with {} seeks; busy for {:.2f} s",
                                    format_size(counters.disk.bytes), counters.disk.requests,
                                    counters.disk.seeks, counters.disk.busy_seconds));
  if (counters.late_replies > 0) {
    print_row(
        "note",
        fmt::format("{} replies were late: at times this host was slower than the disk it emulates",
                    counters.late_replies));
  }
}

}  // namespace

Command emulate_disk_command() {
  return {
      .name = "emulate-disk",
      .summary = "Mount a directory again as a slow disk, read-only, for any program.",
      .details =
          "The disk has one head, an elevator and a buffer; files lie on it in path order. It "
          "runs until\n"
          "Ctrl-C or `fusermount3 -u MOUNT`, then prints its counts of bytes and seeks. "
          "Meanwhile they are\n"
          "in MOUNT's extended attribute user.forebay.counters.",
      .operands = {"SOURCE", "MOUNT"},
      .flags = {{"profile", "NAME",
                 "reference (default), hdd, gp3, nfs or share; the next seven flags override it"},
                {"rate", "SIZE", "bytes a second (default 150MB)"},
                {"inner-rate", "SIZE", "the rate at the disk's end, if it falls on the way there"},
                {"latency-ms", "MS", "delay of each reply, which holds up no other (default 0)"},
                {"metadata-ms", "MS", "likewise for each look-up, open and listing (default 0)"},
                {"iops", "N", "most reads of up to 256K in a second (default 0: any number)"},
                {"seek-ms", "MS", "time for a seek (default 8)"},
                {"buffer", "SIZE", "bytes just passed that are served free (default 2MB)"},
                {"page-cache", "SIZE",
                 "most page cache that the mount may occupy (default: no cap)"},
                {"keep-pages", "", "a page stays cached until that cap drops it, and no sooner"},
                kJsonFlag},
      .takes_loader_options = false,
      .run = run_emulate_disk};
}

}  // namespace forebay::cli
