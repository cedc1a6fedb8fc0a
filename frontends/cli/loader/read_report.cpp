#include "frontends/cli/loader/read_report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "frontends/cli/common/report.hpp"
#include "runtime/plan/forecast.hpp"

namespace forebay::cli {
namespace {

// The means of the epochs after the first; or the first, if it is alone.
struct Steady : EpochTimes {
  explicit Steady(const ReadResult& result) {
    const auto epochs = std::span(result.epochs).subspan(result.epochs.size() > 1 ? 1 : 0);
    const auto count = static_cast<double>(epochs.size());
    for (const auto& [stats, busy_seconds] : epochs) {
      tier_seconds += busy_seconds / count;
      seconds += stats.seconds / count;
      stall_seconds += stats.stall_seconds / count;
      source_seconds += stats.source_seconds / count;
      bytes += static_cast<double>(stats.bytes) / count;
      records += static_cast<double>(stats.records) / count;
      disk_bytes += static_cast<double>(stats.disk_bytes) / count;
    }
  }

  double bytes = 0;
  double records = 0;
};

std::optional<double> ceiling_share(const Engine& engine, const ReadResult& result) {
  if (!result.disk_rate) return std::nullopt;
  return ceiling_seconds(engine.plan(), *result.disk_rate) / Steady(result).seconds;
}

std::string describe_ceiling(const Engine& engine, const ReadResult& result) {
  if (const std::optional<double> share = ceiling_share(engine, result)) {
    const Steady steady(result);
    return fmt::format("{:.2f} of the ceiling, {}, for a disk of {} ({})", *share,
                       format_rate(steady.bytes / steady.seconds / *share),
                       format_rate(result.disk_rate.value_or(0)),
                       result.disk_rate_probed ? "probed" : "stated");
  }
  if (engine.plan().placement.streamed_bytes == 0)
    return "the disk sets none, since all of the data stays cached";
  if (!kind_of(engine.job().spec.order).reads_every_block)
    return "none applies, since an epoch of this order need not read every record";
  return ceiling_seconds(engine.plan(), 1) > 0
             ? "it applies to warm epochs: run with --epochs 2 or more"
             : "the disk sets none, since `cache-size` could hold all of the data";
}

Json to_json(const std::optional<Medium::Traffic>& traffic) {
  if (!traffic) return nullptr;
  return {{"read_bytes", traffic->read_bytes},
          {"written_bytes", traffic->written_bytes},
          {"busy_seconds", traffic->busy_seconds},
          {"late_seconds", traffic->late_seconds}};
}

}  // namespace

void print_read_report(const Engine& engine, const ReadResult& result) {
  const Job& job = engine.job();
  const std::uint64_t read_bytes = engine.opening_bytes();
  print_plan(job, engine.plan());
  print_row("device", engine.destination());
  print_row("opening", fmt::format("{:.2f} s; {}", result.open_seconds,
                                   read_bytes > 0 ? "indexing read " + format_size(read_bytes)
                                                  : "the index was in the cache"));

  constexpr std::string_view kColumns = "{:>5} {:>10} {:>8} {:>13} {:>8} {:>6} {:>11} {:>13}\n";
  fmt::print("\n");
  fmt::print(kColumns, "epoch", "records", "seconds", "rate", "stalled", "hits", "from disk",
             "tier written");
  for (std::size_t number = 0; number < result.epochs.size(); ++number) {
    const EpochStats& stats = result.epochs[number].stats;
    fmt::print(kColumns, result.first_epoch + number, stats.records,
               fmt::format("{:.3f}", stats.seconds),
               format_rate(static_cast<double>(stats.bytes) / stats.seconds),
               format_share(stats.stall_seconds, stats.seconds),
               format_share(static_cast<double>(stats.hit_bytes),
                            static_cast<double>(stats.hit_bytes + stats.disk_bytes)),
               format_size(stats.disk_bytes), format_size(stats.cache_written_bytes));
  }
  fmt::print("\n");

  const Steady steady(result);
  print_row("rate",
            fmt::format("{}, {:.0f} records/s{}", format_rate(steady.bytes / steady.seconds),
                        steady.records / steady.seconds,
                        result.epochs.size() > 1 ? ", after the first epoch" : ""));
  if (const std::uint64_t skipped = result.epochs.back().stats.skipped; skipped > 0)
    print_row("skipped",
              fmt::format("{} bad record{} in the last epoch", skipped, skipped == 1 ? "" : "s"));
  print_row("ceiling", describe_ceiling(engine, result));
  if (const auto traffic = job.context.medium->traffic()) {
    print_row("emulated", fmt::format("the tier was busy for {:.2f} s: {} written, {} read",
                                      traffic->busy_seconds, format_size(traffic->written_bytes),
                                      format_size(traffic->read_bytes)));
  }
  print_row("bottleneck", engine.bottleneck(Steady(result)));
  print_notes(*job.context.notes);
}

void print_read_json(const Engine& engine, const ReadResult& result) {
  Json epochs = Json::array();
  for (const ReadResult::Epoch& epoch : result.epochs)
    put_figures(epoch.stats, epochs.emplace_back());
  const Job& job = engine.job();
  const std::optional<double> share = ceiling_share(engine, result);
  print_json({{"plan", plan_to_json(job, engine.plan())},
              {"open", {{"seconds", result.open_seconds}, {"disk_bytes", engine.opening_bytes()}}},
              {"first_epoch", result.first_epoch},
              {"epochs", epochs},
              {"disk_rate", result.disk_rate ? Json(*result.disk_rate) : Json()},
              {"ceiling_share", share ? Json(*share) : Json()},
              {"emulated_tier", to_json(job.context.medium->traffic())},
              {"bottleneck", engine.bottleneck(Steady(result))},
              {"notes", job.context.notes->all()}});
}

}  // namespace forebay::cli
