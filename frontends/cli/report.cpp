#include "frontends/cli/report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/option_table.hpp"

namespace forebay::cli {
namespace {

std::string describe_order(const Outline& outline) {
  const Options& options = outline.options;
  const Cut& cut = outline.cut;
  std::string text =
      fmt::format("{}, repeat {}; block-size {} ({} blocks)", name_of(options.order),
                  options.repeat, format_exact_size(cut.geometry.block_bytes), cut.geometry.blocks);
  if (options.order != Order::sub_dataset) return text;
  return fmt::format("{}, sub-dataset-size {} ({} an epoch)", text,
                     format_exact_size(cut.sub_dataset_bytes), cut.sub_datasets);
}

bool uses_tier(const Plan& plan) { return plan.resident_blocks > 0 || plan.window_in_tier; }

}  // namespace

std::string to_text(const Json& report) {
  // A path need not be UTF-8.
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

void print_json(const Json& report) { fmt::print("{}", to_text(report)); }

void print_row(std::string_view label, std::string_view text) {
  fmt::print("{:<12}{}\n", label, text);
}

std::string format_share(double part, double whole) {
  return fmt::format("{:.0f}%", whole > 0 ? 100 * part / whole : 0);
}

void print_outline(const Outline& outline, std::string_view tier_place) {
  const Plan& plan = outline.plan;
  const auto print_part = [&](std::string_view label, std::uint64_t bytes, std::string_view where) {
    if (bytes == 0) return;
    const auto total = static_cast<double>(outline.cut.geometry.total_bytes);
    print_row(label, fmt::format("{} ({}) {}", format_size(bytes),
                                 format_share(static_cast<double>(bytes), total), where));
  };
  print_row("order", describe_order(outline));
  print_row("strategy", name_of(outline.options.strategy));
  print_part("resident", plan.resident_bytes, fmt::format("in {}", tier_place));
  print_part("resident", plan.dram_resident_bytes, "in DRAM");
  print_part("streamed", plan.streamed_bytes,
             fmt::format("each epoch, through a window of {} in {}", format_size(plan.window_bytes),
                         plan.window_in_tier ? tier_place : "DRAM"));
  print_row("staging", fmt::format("{} buffers of {}, filled by {} thread{}", plan.ring_depth + 1,
                                   format_size(outline.buffer_bytes), plan.threads,
                                   plan.threads == 1 ? "" : "s"));
}

void print_plan(const Job& job, const Plan& plan) {
  const Index& index = job.dataset().index();
  const Medium::Traits& medium = job.medium().traits();
  print_row("dataset", fmt::format("{}: {} records, {}", job.dataset().source().name(),
                                   index.records(), format_size(index.payload_bytes())));
  print_outline(job.outline(plan), medium.is_shared && job.cache() != nullptr
                                       ? job.cache()->path().string()
                                       : "the tier");
  if (uses_tier(plan)) print_row("tier", medium.description);
  print_row("reads", job.dataset().source().method());
}

Json outline_to_json(const Outline& outline) {
  const Plan& plan = outline.plan;
  return {{"block_size", outline.cut.geometry.block_bytes},
          {"sub_dataset_size", outline.cut.sub_dataset_bytes},
          {"blocks", outline.cut.geometry.blocks},
          {"file_bytes", outline.cut.geometry.total_bytes},
          {"resident_bytes", plan.resident_bytes},
          {"dram_resident_bytes", plan.dram_resident_bytes},
          {"streamed_bytes", plan.streamed_bytes},
          {"window_bytes", plan.window_bytes},
          {"window_in", plan.window_in_tier ? "tier" : "dram"},
          {"threads", plan.threads}};
}

Json plan_to_json(const Job& job, const Plan& plan) {
  Json json = outline_to_json(job.outline(plan));
  json["tier"] = uses_tier(plan) ? Json(job.medium().traits().kind) : Json();
  json["reads"] = job.dataset().source().method();
  return json;
}

void print_notes(const Notes& notes) {
  for (const std::string& note : notes.all()) print_row("note", note);
}

std::unique_ptr<Format> open_for_probing(const std::filesystem::path& path, const Job& job) {
  IoSetup io = job.parts().io;
  io.use_page_cache = false;
  return open_format(path, job.options(), io, job.notes());
}

std::string advice_for_slow_disk(const Options& options, const Plan& plan) {
  if (!plan.streams())
    return "records are read one at a time; raise `cache-size` or `dram`, or set `order` to "
           "sub-dataset";
  std::string more_cache = "raise `cache-size`";
  if (options.strategy == Strategy::sliding || options.strategy == Strategy::none) {
    more_cache = "set `strategy` to auto to keep part of the data";
  } else if (plan.resident_blocks == 0 && !names_cache(options)) {
    more_cache = "set `cache` to a directory on faster storage";
  }
  return options.order == Order::sub_dataset
             ? more_cache + ", or raise `repeat` to use each read more often"
             : more_cache;
}

}  // namespace forebay::cli
