#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/options/table.hpp"
#include "frontends/cli/common/commands.hpp"
#include "frontends/cli/common/report.hpp"
#include "frontends/cli/common/terminal.hpp"
#include "runtime/job/open_dataset.hpp"

namespace forebay::cli {
namespace {

void run_index(const Arguments& arguments) {
  Options options = arguments.loader_options();
  // A subset or a mix is made from the indexes of whole datasets.
  options.subset = options.weights = "";
  if (options.index.empty())
    throw OptionError("index: it is not set; name a directory that your hosts share, with --index");
  const auto terminal = std::make_shared<Terminal>();
  const auto start = Clock::now();
  const Context context(as_only_rank(options), choose_platform(options, terminal),
                        CacheDirectory::Eviction::forbidden);
  // With no cache, or an index there would keep it out of the directory.
  const Dataset dataset(opener_for(arguments.operand(0))(context), nullptr, options, *terminal,
                        {.lists_classes = kind_of(options.order).needs_classes});
  terminal->clear();
  if (!IndexDirectory(options.index, *terminal).has(dataset.cache_name().stem + kIndexSuffix)) {
    throw Error(
        fmt::format("{}: the index could not be stored there; name a directory that you can write",
                    options.index.string()));
  }

  const std::uint64_t records = dataset.index().records();
  const std::size_t files = dataset.format().files().size();
  if (arguments.has("json")) {
    return print_json({{"records", records},
                       {"files", files},
                       {"disk_bytes", dataset.scanned_bytes()},
                       {"seconds", seconds_since(start)},
                       {"notes", terminal->all()}});
  }
  print_row("indexed", fmt::format("{} records in {} file{}, after reading {} in {:.1f} s", records,
                                   files, files == 1 ? "" : "s",
                                   format_size(dataset.scanned_bytes()), seconds_since(start)));
  print_notes(*terminal);
}

}  // namespace

Command index_command() {
  return {.name = "index",
          .summary = "Index a dataset once, for all the hosts and users that will read it.",
          .details =
              "Give it the job's options that say how to read the dataset. Only new files are "
              "scanned,\nand commands that run at the same time share the work. Example:\n"
              "  forebay index /lustre/shards --index /lustre/indexes",
          .operands = {"DATASET"},
          .flags = {kJsonFlag},
          .takes_loader_options = true,
          .run = run_index};
}

}  // namespace forebay::cli
