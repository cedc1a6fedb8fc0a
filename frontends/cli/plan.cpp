#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/report.hpp"
#include "frontends/cli/terminal.hpp"
#include "io/probe.hpp"
#include "runtime/forecast.hpp"

namespace forebay::cli {
namespace {

void run(const Arguments& arguments) {
  const Options options = arguments.loader_options();
  const double step_seconds = arguments.seconds("step-ms").value_or(0);
  const std::optional<double> stated_rate = arguments.rate("disk-rate");
  const std::optional<double> stated_seek = arguments.seconds("disk-seek-ms");
  const auto terminal = std::make_shared<Terminal>();
  const Job job(arguments.operand(0), options, choose_parts(options, terminal),
                CacheDirectory::Role::guest);
  const Plan plan = job.plan();
  job.comment_on(plan);
  terminal->clear();

  const auto probed = open_for_probing(arguments.operand(0), job);
  const DiskSpeed disk{stated_rate ? *stated_rate : probe_sequential_rate(probed->source()),
                       stated_seek ? *stated_seek : probe_seek_seconds(probed->source())};
  const double disk_seconds = forecast_disk_seconds(job, plan, disk);
  const double trainer_seconds = step_seconds * static_cast<double>(job.epoch_shape().batches);
  const double seconds = std::max(disk_seconds, trainer_seconds);
  const double ceiling = ceiling_seconds(plan, disk.bytes_per_second);
  const double bytes = static_cast<double>(job.dataset().index().payload_bytes()) * options.repeat;
  const std::string bottleneck =
      seconds == 0
          ? "memory: after the first epoch nothing is read, so `forebay read` tells the rate"
      : trainer_seconds >= disk_seconds ? "the trainer: the loader can keep up with it"
                                        : "the disk: " + advice_for_slow_disk(job, plan);

  if (arguments.has("json")) {
    return print_json({{"plan", plan_to_json(job, plan)},
                       {"disk_rate", disk.bytes_per_second},
                       {"predicted_seconds", seconds > 0 ? Json(seconds) : Json()},
                       {"predicted_rate", seconds > 0 ? Json(bytes / seconds) : Json()},
                       {"bottleneck", bottleneck},
                       {"notes", terminal->all()}});
  }
  print_plan(job, plan);
  print_row("disk",
            fmt::format("{} ({}), {:.2f} ms a seek ({})", format_rate(disk.bytes_per_second),
                        stated_rate ? "stated" : "probed", disk.seek_seconds * 1000,
                        stated_seek ? "stated" : "probed"));
  if (ceiling > 0) print_row("ceiling", format_rate(bytes / ceiling));
  if (seconds > 0) {
    print_row("predicted",
              fmt::format("{}, {:.2f} s a warm epoch (a model of the disk and the trainer alone)",
                          format_rate(bytes / seconds), seconds));
  }
  print_row("bottleneck", bottleneck);
  print_notes(*terminal);
}

}  // namespace

Command plan_command() {
  return {.name = "plan",
          .summary = "Show what would go where, the predicted rate, and what to change.",
          .details = "It indexes the dataset and probes its disk, but fills and evicts nothing.",
          .operands = {"DATASET"},
          .flags = {kStepFlag,
                    kDiskRateFlag,
                    {"disk-seek-ms", "MS", "the disk's time for a seek (default: probed)"},
                    kJsonFlag},
          .takes_loader_options = true,
          .run = run};
}

}  // namespace forebay::cli
