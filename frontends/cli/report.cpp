#include "frontends/cli/report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/option_table.hpp"

namespace forebay::cli {
namespace {

std::uint64_t resident_bytes(const Job& job, const Plan& plan) {
  return job.ranking().bytes(0, plan.resident_blocks);
}

std::uint64_t dram_resident_bytes(const Job& job, const Plan& plan) {
  return job.ranking().bytes(plan.resident_blocks, plan.resident_blocks + plan.dram_blocks);
}

std::string describe_order(const Job& job) {
  const Options& options = job.options();
  std::string text = fmt::format("{}, repeat {}; block-size {} ({} blocks)", name_of(options.order),
                                 options.repeat, format_exact_size(job.layout().block_bytes()),
                                 job.layout().blocks().size());
  if (options.order != Order::sub_dataset) return text;
  return fmt::format("{}, sub-dataset-size {} ({} an epoch)", text,
                     format_exact_size(job.cut().sub_dataset_bytes), job.cut().sub_datasets);
}

}  // namespace

std::string to_text(const Json& report) {
  // A path need not be UTF-8.
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

void print_json(const Json& report) { fmt::print("{}", to_text(report)); }

void print_row(std::string_view label, std::string_view text) {
  fmt::print("{:<12}{}\n", label, text);
}

std::string format_rate(double bytes_per_second) {
  return fmt::format("{:.1f} MB/s", bytes_per_second / 1e6);
}

std::string format_share(double part, double whole) {
  return fmt::format("{:.0f}%", whole > 0 ? 100 * part / whole : 0);
}

void print_plan(const Job& job, const Plan& plan) {
  const Index& index = job.dataset().index();
  const auto with_share = [&](std::uint64_t bytes, std::string_view where) {
    return fmt::format(
        "{} ({}) {}", format_size(bytes),
        format_share(static_cast<double>(bytes), static_cast<double>(job.layout().total_bytes())),
        where);
  };
  print_row("dataset", fmt::format("{}: {} records, {}", job.dataset().source().name(),
                                   index.records(), format_size(index.payload_bytes())));
  print_row("order", describe_order(job));
  print_row("strategy", name_of(job.options().strategy));
  if (plan.resident_blocks > 0) {
    print_row("resident",
              with_share(resident_bytes(job, plan), "in " + job.cache()->path().string()));
  }
  if (plan.dram_blocks > 0)
    print_row("resident", with_share(dram_resident_bytes(job, plan), "in DRAM"));
  if (plan.streamed_bytes > 0) {
    print_row("streamed",
              with_share(plan.streamed_bytes,
                         fmt::format("each epoch, through a window of {} in {}",
                                     format_size(plan.window_bytes),
                                     plan.window_in_tier ? job.cache()->path().string() : "DRAM")));
  }
  print_row("staging", fmt::format("{} buffers of {}, filled by {} thread{}", plan.ring_depth + 1,
                                   format_size(job.overheads().buffer_bytes), plan.threads,
                                   plan.threads == 1 ? "" : "s"));
  print_row("reads", job.dataset().source().method());
}

Json plan_to_json(const Job& job, const Plan& plan) {
  return {{"block_size", job.layout().block_bytes()},
          {"sub_dataset_size", job.cut().sub_dataset_bytes},
          {"blocks", job.layout().blocks().size()},
          {"file_bytes", job.layout().total_bytes()},
          {"resident_bytes", resident_bytes(job, plan)},
          {"dram_resident_bytes", dram_resident_bytes(job, plan)},
          {"streamed_bytes", plan.streamed_bytes},
          {"window_bytes", plan.window_bytes},
          {"window_in", plan.window_in_tier ? "tier" : "dram"},
          {"threads", plan.threads},
          {"reads", job.dataset().source().method()}};
}

void print_notes(const Notes& notes) {
  for (const std::string& note : notes.all()) print_row("note", note);
}

std::unique_ptr<Format> open_for_probing(const std::filesystem::path& path, const Job& job) {
  IoSetup io = job.parts().io;
  io.use_page_cache = false;
  return open_format(path, job.options(), io, job.notes());
}

std::string advice_for_slow_disk(const Job& job, const Plan& plan) {
  if (!plan.streams()) return "records are read one at a time; see the note";
  const Options& options = job.options();
  std::string more_cache = "raise `cache-size`";
  if (options.strategy == Strategy::sliding || options.strategy == Strategy::none) {
    more_cache = "set `strategy` to auto to keep part of the data";
  } else if (plan.resident_blocks == 0 && options.cache.empty()) {
    more_cache = "set `cache` to a directory on faster storage";
  }
  return options.order == Order::sub_dataset
             ? more_cache + ", or raise `repeat` to use each read more often"
             : more_cache;
}

}  // namespace forebay::cli
