#include "frontends/cli/common/report.hpp"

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
  if (options.order == Order::stored || options.order == Order::full) return text;
  return fmt::format("{}, sub-dataset-size {} ({} an epoch)", text,
                     format_exact_size(cut.sub_dataset_bytes), cut.sub_datasets);
}

std::string describe_balance(const Job& job, const Balance& balance) {
  const auto count = [&](Balance::Kind kind) {
    return std::ranges::count(balance.classes, kind, &Balance::Class::kind);
  };
  std::string text =
      fmt::format("{} rare, in {} (rare-size {}); {} streamed", count(Balance::Kind::rare),
                  format_size(balance.rare_bytes), format_exact_size(job.arrangement().rare_size()),
                  count(Balance::Kind::own) + count(Balance::Kind::mixed));
  if (const auto loose = count(Balance::Kind::loose); loose > 0)
    text += fmt::format("; {} drawn from all over the file", loose);
  if (const auto left_out = count(Balance::Kind::left_out); left_out > 0)
    text += fmt::format("; {} left out", left_out);
  return text;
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
  if (plan.image_threads > 0)
    print_row("images", fmt::format("decoded by {} thread{}", plan.image_threads,
                                    plan.image_threads == 1 ? "" : "s"));
}

void print_plan(const Job& job, const Plan& plan) {
  const Index& index = job.dataset().index();
  const Medium::Traits& medium = job.medium().traits();
  print_row("dataset", fmt::format("{}: {} records, {}", job.dataset().name(), index.records(),
                                   format_size(index.payload_bytes())));
  if (const Lanes& lanes = job.arrangement().lanes(); lanes.total > 1) {
    print_row("rank", fmt::format("{} of {}, with {} of {} lanes; what follows is of its share",
                                  lanes.first / lanes.own, lanes.total / lanes.own, lanes.own,
                                  lanes.total));
  }
  if (const Balance* const balance = job.arrangement().balance())
    print_row("classes", describe_balance(job, *balance));
  print_outline(job.outline(plan), medium.is_shared && job.cache() != nullptr
                                       ? job.cache()->path().string()
                                       : "the tier");
  if (plan.uses_tier()) print_row("tier", medium.description);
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
          {"threads", plan.threads},
          {"image_threads", plan.image_threads}};
}

Json plan_to_json(const Job& job, const Plan& plan) {
  Json json = outline_to_json(job.outline(plan));
  const Lanes& lanes = job.arrangement().lanes();
  json["rank"] = lanes.first / lanes.own;
  json["world_size"] = lanes.total / lanes.own;
  json["lanes"] = lanes.total;
  json["rare_size"] = job.arrangement().rare_size();
  json["tier"] = plan.uses_tier() ? Json(job.medium().traits().kind) : Json();
  json["read_method"] = job.dataset().source().method();
  return json;
}

void print_notes(const Notes& notes) {
  for (const std::string& note : notes.all()) print_row("note", note);
}

}  // namespace forebay::cli
