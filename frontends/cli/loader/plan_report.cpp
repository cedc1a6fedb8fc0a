#include "frontends/cli/loader/plan_report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "frontends/cli/common/report.hpp"
#include "runtime/job/shrink_advice.hpp"
#include "runtime/plan/bottleneck.hpp"

namespace forebay::cli {
namespace {

// The bytes that all hosts deliver in an epoch.
double epoch_bytes(const Prediction& prediction) {
  const Workload& work = prediction.plan.workload;
  return static_cast<double>(work.payload_bytes) * work.options.repeat *
         static_cast<double>(prediction.hosts);
}

double epoch_records(const Prediction& prediction) {
  const Workload& work = prediction.plan.workload;
  return static_cast<double>(work.blocks.records * prediction.hosts) * work.options.repeat;
}

std::string describe_bottleneck(const Prediction& prediction) {
  using Limit = Forecast::Limit;
  const auto shrinking = [&](bool is_for_disk) {
    return prediction.job == nullptr ? ""
                                     : ShrinkAdvice(*prediction.job, prediction.plan)(is_for_disk);
  };
  switch (prediction.forecast.limit) {
    case Limit::none:
      return "memory and the CPUs, which are not modelled; `forebay read` tells the rate";
    case Limit::decoding:
      return "decoding: it needs more CPUs, and `threads` to use them" + shrinking(false);
    case Limit::trainer:
      return "the trainer: the loader can keep up with it";
    case Limit::disk:
      return "the disk: " + advice_for_slow_disk(prediction.plan) + shrinking(true);
    case Limit::tier_writes:
      return "the tier's writes, since all that is streamed passes through it; give `dram` room "
             "for the window, and set `strategy` to auto";
    case Limit::tier_reads:
      return "the tier's reads: the device gives all that it can";
    case Limit::threads:
      return "the tier's reads: one thread gets only so much, so with spare CPUs raise `threads`";
    case Limit::window:
      break;
  }
  return fmt::format(
      "the window: it cannot hold the next blocks beside those in use, so the disk and the "
      "trainer take turns; raise `{}`, or lower `sub-dataset-size`",
      prediction.plan.placement.window_in_tier ? "cache-size" : "dram");
}

std::string format_duration(double seconds) {
  return seconds < 7200 ? fmt::format("{:.2f} s", seconds)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

void print_described(const Prediction& prediction, const DescribedData& data) {
  print_row("model", "these figures are computed from a description; none was measured");
  print_row("dataset",
            fmt::format("{} records of {}, {} in all", data.records, format_size(data.record_bytes),
                        format_size(data.records * data.record_bytes)));
  if (prediction.hosts > 1) {
    print_row("hosts",
              fmt::format("{}, each with {} of it, and with what follows", prediction.hosts,
                          format_size(prediction.plan.workload.payload_bytes)));
  }
  print_plan(prediction.plan, "the tier");
  if (prediction.tier) print_row("tier", prediction.tier->description);
}

}  // namespace

void print_prediction(const Prediction& prediction, const Notes& notes) {
  const Forecast& forecast = prediction.forecast;
  prediction.described ? print_described(prediction, *prediction.described)
                       : print_plan(*prediction.job, prediction.plan);
  print_row("disk", fmt::format("{} ({}), {:.2f} ms a seek ({})", format_rate(prediction.disk.rate),
                                prediction.rate_origin, prediction.disk.seek_seconds * 1000,
                                prediction.seek_origin));
  if (const auto [decoding, shrinking, cpus] = prediction.images; decoding + shrinking > 0) {
    print_row(
        "decoding",
        fmt::format(
            "{:.2f} ms an image{}, on one CPU (timed on a sample)", 1000 * decoding,
            shrinking > 0 ? fmt::format(", and {:.2f} ms to shrink it", 1000 * shrinking) : ""));
  }
  const auto rate_for = [&](double seconds) {
    return format_rate(epoch_bytes(prediction) / seconds) +
           (prediction.hosts > 1 ? " for all hosts" : "");
  };
  if (const double seconds = ceiling_seconds(prediction.plan, prediction.disk.rate); seconds > 0)
    print_row("ceiling", rate_for(seconds));
  if (forecast.seconds > 0) {
    print_row(
        "predicted",
        fmt::format("{}, {:.0f} records/s, {} a warm epoch (a model of the disk{} and the trainer)",
                    rate_for(forecast.seconds), epoch_records(prediction) / forecast.seconds,
                    format_duration(forecast.seconds),
                    std::string(prediction.tier ? ", the emulated tier" : "") +
                        (prediction.images.decoding > 0 ? ", decoding" : "")));
  }
  if (forecast.seconds > 0 && prediction.seconds_without_tier > 0) {
    print_row("", fmt::format("{:.2f} times the {} of `strategy` none",
                              prediction.seconds_without_tier / forecast.seconds,
                              rate_for(prediction.seconds_without_tier)));
  }
  if (prediction.listing_seconds > 0)
    print_row("listing", fmt::format("at least {}, at each start",
                                     format_duration(prediction.listing_seconds)));
  print_row("first epoch", fmt::format("at least {}, with an empty cache",
                                       format_duration(forecast.least_first_seconds)));
  if (forecast.seconds > 0 && forecast.trainer_seconds > 0)
    print_row("trainer",
              "busy " + format_share(forecast.trainer_seconds, forecast.seconds) + " of the time");
  if (forecast.tier_written_bytes > 0) {
    print_row("wear",
              fmt::format("{} written to the tier each epoch",
                          format_size(static_cast<std::uint64_t>(forecast.tier_written_bytes))));
  }
  print_row("bottleneck", describe_bottleneck(prediction));
  print_notes(notes);
}

void print_prediction_json(const Prediction& prediction, const Notes& notes) {
  const double seconds = prediction.forecast.seconds;
  const auto rate_for = [&](double time) {
    return time > 0 ? Json(epoch_bytes(prediction) / time) : Json();
  };
  print_json({{"plan", prediction.described ? plan_to_json(prediction.plan)
                                            : plan_to_json(*prediction.job, prediction.plan)},
              {"basis", prediction.described ? "a model of described data and hardware"
                                             : "a model of this dataset on this machine"},
              {"hosts", prediction.hosts},
              {"disk_rate", prediction.disk.rate},
              {"ceiling_rate", rate_for(ceiling_seconds(prediction.plan, prediction.disk.rate))},
              {"predicted_seconds", seconds > 0 ? Json(seconds) : Json()},
              {"predicted_rate", rate_for(seconds)},
              {"predicted_rate_without_tier", rate_for(prediction.seconds_without_tier)},
              {"least_first_seconds", prediction.forecast.least_first_seconds},
              {"listing_seconds", prediction.listing_seconds},
              {"bottleneck", describe_bottleneck(prediction)},
              {"notes", notes.all()}});
}

}  // namespace forebay::cli
