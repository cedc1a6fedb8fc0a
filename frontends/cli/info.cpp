#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/report.hpp"
#include "frontends/cli/terminal.hpp"

namespace forebay::cli {
namespace {

std::string describe(const FieldSurvey& field) {
  std::string shape;
  for (const std::int64_t length : field.shape) {
    shape += (shape.empty() ? " " : " x ") + (length < 0 ? "varying" : std::to_string(length));
  }
  return fmt::format("{}: {}{}", field.name, field.type, shape);
}

void run(const Arguments& arguments) {
  const Options options = arguments.loader_options();
  const auto terminal = std::make_shared<Terminal>();
  const Parts parts = choose_parts(options, terminal);
  auto format = open_format(arguments.operand(0), options, parts.io, *terminal);
  const auto cache = open_cache(options, CacheDirectory::Role::guest, *terminal);
  const Dataset dataset(std::move(format), cache ? &*cache : nullptr, options.raw, *terminal);
  terminal->clear();

  const Index& index = dataset.index();
  const Survey& survey = dataset.survey();
  if (arguments.has("json")) {
    Json fields = Json::array();
    for (const FieldSurvey& field : survey.fields) {
      fields.push_back({{"name", field.name}, {"type", field.type}, {"shape", field.shape}});
    }
    return print_json({{"format", dataset.format().name()},
                       {"records", index.records()},
                       {"bytes", index.payload_bytes()},
                       {"values", survey.decoder},
                       {"fields", fields},
                       {"sorted_by_class", survey.sorted_classes > 0},
                       {"notes", terminal->all()}});
  }
  print_row("dataset", dataset.source().name());
  print_row("format", fmt::format("{}, with {} values", dataset.format().name(), survey.decoder));
  print_row("records", std::to_string(index.records()));
  print_row("bytes", fmt::format("{} ({}); mean {}, largest {}", index.payload_bytes(),
                                 format_size(index.payload_bytes()),
                                 format_size(index.payload_bytes() / index.records()),
                                 format_size(index.largest_record_bytes())));
  for (const FieldSurvey& field : survey.fields)
    print_row("field", describe(field) + " (in a sample)");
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
              "DATASET is an LMDB's directory or data file. Counts are exact; fields come from a "
              "sample.",
          .operands = {"DATASET"},
          .flags = {kJsonFlag},
          .takes_loader_options = true,
          .run = run};
}

}  // namespace forebay::cli
