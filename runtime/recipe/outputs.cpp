#include "runtime/recipe/outputs.hpp"

#include <fmt/core.h>

#include "base/options/image.hpp"
#include "forebay/error.hpp"
#include "formats/survey/field_roles.hpp"

namespace forebay {
namespace {

std::size_t require_image(std::span<const FieldSpec> fields, const Survey& survey,
                          const Options& options, const std::string& dataset) {
  const std::string& wanted = options.image;
  const std::vector<std::size_t> likely = likely_images(fields, survey, options);
  if (likely.size() == 1) return likely[0];
  std::string names;
  for (const FieldSpec& field : fields) {
    if (const FieldSurvey* const seen = survey.field(field.name))
      names += fmt::format("{}{} ({})", names.empty() ? "" : ", ", quote(seen->name), seen->type);
  }
  throw OptionError(fmt::format(
      "image: {} has {}; it has {}; name the uint8 field of its images, or leave the image options "
      "out",
      dataset,
      !wanted.empty()  ? "no field of bytes " + quote(wanted)
      : likely.empty() ? "no field of bytes"
                       : "several fields that may be the image",
      names));
}

std::size_t require_mask(std::span<const FieldSpec> fields, std::string_view name,
                         const std::string& dataset) {
  if (const std::optional<std::size_t> field = find_field(fields, name)) return *field;
  std::string names;
  for (const FieldSpec& field : fields) names += (names.empty() ? "" : ", ") + quote(field.name);
  throw OptionError(fmt::format(
      "masks: {} delivers no field {}; it has {}; name one of those, or add it to `fields`",
      dataset, quote(name), names));
}

}  // namespace

bool Outputs::lack_image(const Options& options, std::span<const FieldSpec> fields,
                         const Survey& survey) {
  const auto is_image = [&](const FieldSurvey& seen) {
    return options.image.empty() ? may_be_the_image(seen) : seen.name == options.image;
  };
  return std::ranges::any_of(survey.fields, is_image) &&
         std::ranges::none_of(survey.fields, [&](const FieldSurvey& seen) {
           return is_image(seen) && find_field(fields, seen.name);
         });
}

Outputs::Outputs(const Options& options, std::span<const std::string> extras,
                 std::span<const FieldSpec> parsed, const Survey& survey,
                 const std::string& dataset)
    : inputs{require_image(parsed, survey, options, dataset)},
      fields(parsed.begin(), parsed.end()) {
  for (const std::string_view name : items_of(options.masks)) {
    const std::size_t field = require_mask(parsed, name, dataset);
    if (std::ranges::count(inputs, field) > 0)
      throw OptionError(
          fmt::format("masks: {} is the image, or is named twice; leave it out", quote(name)));
    inputs.push_back(field);
  }
  const auto add = [&](Output output, bool replaces_input) {
    const std::string name =
        options.views.empty() ? output.member : fmt::format("{}.{}", output.member, output.view);
    if (find_field(parsed, name) && !(replaces_input && options.views.empty()))
      throw OptionError(fmt::format("{} has a field {} of its own; leave it out of `fields`",
                                    dataset, quote(name)));
    output.field = replaces_input ? inputs[output.input] : fields.size();
    (replaces_input ? fields[output.field] : fields.emplace_back()) = {name};
    all.push_back(std::move(output));
  };
  for (std::size_t view = 0, views = views_of(options).size(); view < views; ++view) {
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      add({input == 0 ? Output::Kind::image : Output::Kind::mask, view, input,
           parsed[inputs[input]].name, 0},
          view == 0);
    }
    for (const std::string& extra : extras)
      add({extra == kCropField ? Output::Kind::crop : Output::Kind::flip, view, 0, extra, 0},
          false);
  }
}

}  // namespace forebay
