#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/options/table.hpp"
#include "formats/survey/field_choice.hpp"
#include "frontends/cli/common/commands.hpp"
#include "frontends/cli/common/report.hpp"
#include "frontends/cli/common/terminal.hpp"
#include "runtime/job/field_kinds.hpp"
#include "runtime/job/open_dataset.hpp"

namespace forebay::cli {
namespace {

bool is_text(const FieldSurvey& seen, const Dataset& dataset) {
  const std::span<const FieldSpec> fields = dataset.parser().fields();
  const std::optional<std::size_t> field = find_field(fields, seen.name);
  return field && is_text(fields[*field], seen, dataset);
}

std::string describe(const FieldSurvey& field, const Dataset& dataset) {
  if (is_text(field, dataset)) return printable(field.name) + ": text";
  std::string shape;
  for (const std::int64_t length : field.shape) {
    shape += (shape.empty() ? " " : " x ") + (length < 0 ? "varying" : std::to_string(length));
  }
  return fmt::format("{}: {}{}", printable(field.name), field.type, shape);
}

void run_info(const Arguments& arguments) {
  Options options = arguments.loader_options();
  // What a loader would refuse to guess is shown here as a warning, beside the guess.
  options.raw = true;
  options.fields.clear();
  const auto terminal = std::make_shared<Terminal>();
  const Context context(as_only_rank(options), choose_platform(options, terminal),
                        CacheDirectory::Eviction::forbidden);
  const Dataset dataset(opener_for(arguments.operand(0))(context), context.cache(), options,
                        *terminal, {.lists_classes = kind_of(options.order).needs_classes});
  terminal->clear();

  const Index& index = dataset.index();
  const Survey& survey = dataset.survey();
  for (const std::string& doubt : survey.findings.doubts)
    terminal->warn("a loader will refuse this: " + doubt);
  auto found = survey.findings.details;
  if (!dataset.class_names().empty())
    found.push_back({"classes", list_classes(dataset.class_names())});
  const std::size_t files = dataset.format().files().size();
  if (arguments.has("json")) {
    Json fields = Json::array();
    for (const FieldSurvey& field : survey.fields) {
      fields.push_back({{"name", field.name},
                        {"type", field.type},
                        {"shape", field.shape},
                        {"is_text", is_text(field, dataset)}});
    }
    Json details = Json::object();
    for (const auto& [name, value] : found) details[name] = value;
    return print_json({{"format", dataset.format().name()},
                       {"records", index.records()},
                       {"bytes", index.payload_bytes()},
                       {"files", files},
                       {"skipped", survey.findings.skipped},
                       {"parsed_as", survey.decoder},
                       {"fields", fields},
                       {"label", survey.label.empty() ? Json() : Json(survey.label)},
                       {"details", details},
                       {"sorted_by_class", survey.sorted_classes > 0},
                       {"notes", terminal->all()}});
  }
  print_row("dataset", dataset.name() + (files > 1 ? fmt::format(" ({} files)", files) : ""));
  print_row("format", fmt::format("{}, with {} values", dataset.format().name(), survey.decoder));
  print_row("records", std::to_string(index.records()));
  print_row("bytes", fmt::format("{} ({}); mean {}, largest {}", index.payload_bytes(),
                                 format_size(index.payload_bytes()),
                                 format_size(index.payload_bytes() / index.records()),
                                 format_size(index.largest_record_bytes())));
  if (survey.findings.skipped > 0) print_row("skipped", std::to_string(survey.findings.skipped));
  for (const auto& [name, value] : found) print_row(name, printable(value));
  for (const FieldSurvey& field : survey.fields) {
    print_row("field",
              describe(field, dataset) +
                  (field.name == survey.label ? " (in a sample); the label" : " (in a sample)"));
  }
  if (dataset.format().has_names() && survey.field(kNameField) == nullptr)
    print_row("field", fmt::format("{}: text, if `fields` asks for it", kNameField));
  if (survey.sorted_classes > 0) {
    print_row("labels",
              fmt::format("look sorted by class; about {} classes", survey.sorted_classes));
  }
  print_notes(*terminal);
}

}  // namespace

Command info_command() {
  return {.name = "info",
          .summary = "Show a dataset's format, records, bytes and fields.",
          .details =
              "DATASET is a file, a directory, a quoted pattern such as 'train-{000..127}.tar', or "
              "an\ns3:// or https:// URL. Counts are exact; the fields' shapes come from a sample.",
          .operands = {"DATASET"},
          .flags = {kJsonFlag},
          .takes_loader_options = true,
          .run = run_info};
}

}  // namespace forebay::cli
