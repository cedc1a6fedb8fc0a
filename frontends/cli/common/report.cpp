#include "frontends/cli/common/report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/options/table.hpp"

namespace forebay::cli {
namespace {

std::string describe_order(const Workload& work) {
  const Options& options = work.options;
  std::string text =
      fmt::format("{}, repeat {}; block-size {} ({} blocks)", name_of(options.order),
                  options.repeat, format_exact_size(work.blocks.block_bytes), work.blocks.blocks);
  if (!kind_of(options.order).has_sub_datasets) return text;
  text += fmt::format(", sub-dataset-size {}", format_exact_size(work.sub_dataset_bytes));
  if (!work.roll) return fmt::format("{} ({} an epoch)", text, work.sub_datasets);
  if (work.roll->run_blocks == 1)
    return fmt::format("{} ({} blocks open)", text, work.roll->open_runs);
  return fmt::format("{} ({} runs of {} blocks open)", text, work.roll->open_runs,
                     work.roll->run_blocks);
}

}  // namespace

std::string to_text(const Json& report) {
  // A path need not be UTF-8.
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

void print_json(const Json& report) { fmt::print("{}", to_text(report)); }

void print_row(std::string_view label, std::string_view text) {
  fmt::print("{:<11} {}\n", label, text);
}

void print_plan(const Plan& plan, std::string_view tier_place) {
  const Workload& work = plan.workload;
  const Placement& placement = plan.placement;
  const auto print_part = [&](std::string_view label, std::uint64_t bytes, std::string_view where) {
    if (bytes == 0) return;
    const auto total = static_cast<double>(work.blocks.total_bytes);
    print_row(label, fmt::format("{} ({}) {}", format_size(bytes),
                                 format_share(static_cast<double>(bytes), total), where));
  };
  print_row("order", describe_order(work));
  print_row("strategy", name_of(work.options.strategy));
  print_part("resident", placement.resident_bytes, fmt::format("in {}", tier_place));
  print_part("resident", placement.dram_resident_bytes, "in DRAM");
  print_part("streamed", placement.streamed_bytes,
             fmt::format("each epoch, {}through a window of {} in {}",
                         placement.blocks_per_read > 1
                             ? fmt::format("{} blocks at a read, ", placement.blocks_per_read)
                             : "",
                         format_size(placement.window_bytes),
                         placement.window_in_tier ? tier_place : "DRAM"));
  print_row("staging",
            fmt::format("{} buffers of {}, filled by {} thread{}", placement.ring_depth + 1,
                        format_size(work.overheads.buffer_bytes), placement.threads,
                        placement.threads == 1 ? "" : "s"));
  if (placement.image_threads > 0)
    print_row("images", fmt::format("decoded by {} thread{}", placement.image_threads,
                                    placement.image_threads == 1 ? "" : "s"));
}

void print_plan(const Job& job, const Plan& plan) {
  const Index& index = job.dataset.index();
  const Medium::Traits& medium = job.context.medium->traits();
  print_row("dataset", fmt::format("{}: {} records, {}", job.dataset.name(), index.records(),
                                   format_size(index.payload_bytes())));
  if (const Lanes& lanes = job.order.lanes(); lanes.total > 1) {
    print_row("rank", fmt::format("{} of {}, with {} of {} lanes; what follows is of its share",
                                  lanes.first / lanes.own, lanes.total / lanes.own, lanes.own,
                                  lanes.total));
  }
  if (const std::string classes = job.order.deal().describe_classes(); !classes.empty())
    print_row("classes", classes);
  print_plan(plan, medium.is_shared && job.context.cache() != nullptr
                       ? job.context.cache()->path().string()
                       : "the tier");
  if (plan.placement.uses_tier()) print_row("tier", medium.description);
  print_row("reads", job.dataset.source().method());
}

Json plan_to_json(const Plan& plan) {
  const auto& [work, placement] = plan;
  return {{"block_size", work.blocks.block_bytes},
          {"sub_dataset_size", work.sub_dataset_bytes},
          {"run_blocks", work.roll ? work.roll->run_blocks : 1},
          {"blocks_per_read", placement.blocks_per_read},
          {"blocks", work.blocks.blocks},
          {"file_bytes", work.blocks.total_bytes},
          {"resident_bytes", placement.resident_bytes},
          {"dram_resident_bytes", placement.dram_resident_bytes},
          {"streamed_bytes", placement.streamed_bytes},
          {"window_bytes", placement.window_bytes},
          {"window_in", placement.window_in_tier ? "tier" : "dram"},
          {"threads", placement.threads},
          {"image_threads", placement.image_threads}};
}

Json plan_to_json(const Job& job, const Plan& plan) {
  Json json = plan_to_json(plan);
  const Lanes& lanes = job.order.lanes();
  json["rank"] = lanes.first / lanes.own;
  json["world_size"] = lanes.total / lanes.own;
  json["lanes"] = lanes.total;
  json["rare_size"] = job.spec.rare_bytes;
  json["tier"] = plan.placement.uses_tier() ? Json(job.context.medium->traits().kind) : Json();
  json["read_method"] = job.dataset.source().method();
  return json;
}

void print_notes(const Notes& notes) {
  for (const std::string& note : notes.all()) print_row("note", note);
}

}  // namespace forebay::cli
