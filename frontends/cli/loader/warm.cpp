#include "runtime/fetch/warm.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/options/table.hpp"
#include "frontends/cli/common/commands.hpp"
#include "frontends/cli/common/report.hpp"
#include "frontends/cli/common/terminal.hpp"
#include "runtime/job/block_memory.hpp"

namespace forebay::cli {
namespace {

std::string why_nothing_stays(const Job& job) {
  const Options& options = job.context.options;
  if (options.strategy == Strategy::sliding || options.strategy == Strategy::none)
    return "this strategy keeps no blocks; use auto or fixed";
  if (job.dataset.source().is_unpacked_copy() && !options.shrink)
    return "the unpacked copy serves instead";
  return is_cache_stated(options)
             ? "the cache has no room for a block; raise `cache-size`"
             : "the default cache would not help this dataset; name a `cache` on faster storage";
}

void run_warm(const Arguments& arguments) {
  const Options options = arguments.loader_options();
  const auto terminal = std::make_shared<Terminal>();
  const auto start = Clock::now();
  const Platform platform = choose_platform(options, terminal);
  if (!platform.medium->traits().is_shared) {
    throw Error(
        fmt::format("tier: {} is private to each process, so it cannot be filled ahead; name a "
                    "`cache` on a file system that lies on it",
                    platform.medium->traits().description));
  }
  const Job job(opener_for(arguments.operand(0)), options, platform, Job::Purpose::load);
  if (job.context.cache() == nullptr)
    throw Error("cache: there is none to fill; name a directory that you can write");
  const BlockMemory memory = allocate_block_memory(job);
  Warmed warmed = warm(memory.for_fetcher(job));
  warmed.disk_bytes += memory.salvage_read_bytes;
  const std::uint64_t disk_bytes = job.dataset.scanned_bytes() + warmed.disk_bytes;
  terminal->clear();
  if (warmed.resident_bytes == 0)
    terminal->warn("no blocks were cached: " + why_nothing_stays(job));
  if (warmed.left_bytes > 0)
    terminal->note(format_size(warmed.left_bytes) +
                   " were not cached: other jobs are filling them, or they did not fit");

  if (arguments.has("json")) {
    return print_json({{"plan", plan_to_json(job, memory.plan)},
                       {"cached_bytes", warmed.resident_bytes - warmed.left_bytes},
                       {"disk_bytes", warmed.disk_bytes},
                       {"index_disk_bytes", job.dataset.scanned_bytes()},
                       {"seconds", seconds_since(start)},
                       {"notes", terminal->all()}});
  }
  print_plan(job, memory.plan);
  print_row("warmed", fmt::format("{} in the cache, after reading {} in {:.1f} s",
                                  format_size(warmed.resident_bytes - warmed.left_bytes),
                                  format_size(disk_bytes), seconds_since(start)));
  print_notes(*terminal);
}

}  // namespace

Command warm_command() {
  return {.name = "warm",
          .summary = "Fill the cache ahead of a job.",
          .details =
              "Give it the job's options, since they decide the blocks. Example:\n"
              "  forebay warm train_lmdb --cache /mnt/pmem0 --cache-size 64G --batch-size 256",
          .operands = {"DATASET"},
          .flags = {kJsonFlag},
          .takes_loader_options = true,
          .run = run_warm};
}

}  // namespace forebay::cli
