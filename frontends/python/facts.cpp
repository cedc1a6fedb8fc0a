#include "frontends/python/facts.hpp"

#include <nanobind/stl/optional.h>

#include "base/options/image.hpp"
#include "formats/survey/field_roles.hpp"
#include "frontends/python/messages.hpp"

namespace forebay::python {
namespace {

namespace nb = nanobind;

// The field that is decoded, or that could be; null if none.
const FieldSurvey* image_of(const Job& job) {
  const Survey& survey = job.dataset.survey();
  const std::span<const FieldSpec> fields = job.dataset.decoder().fields();
  if (const ImageTransform* const images = job.batches.images.get())
    return survey.field(fields[images->field()].name);
  const std::vector<std::size_t> likely = likely_images(fields, survey, {});
  const FieldSurvey* const seen =
      likely.size() == 1 ? survey.field(fields[likely[0]].name) : nullptr;
  const bool has_pixels =
      seen != nullptr && (seen->has_image_files || channels_of_array(seen->shape) > 0);
  return has_pixels && !job.context.options.raw ? seen : nullptr;
}

void describe_fields(const Job& job, nb::dict& facts) {
  const Dataset& dataset = job.dataset;
  const Survey& survey = dataset.survey();
  const std::span<const FieldSpec> fields = dataset.decoder().fields();
  const FieldSurvey* const image = image_of(job);
  nb::list masks;
  for (const FieldSpec& field : fields) {
    const FieldSurvey* const seen = survey.field(field.name);
    if (image != nullptr && seen != nullptr &&
        (is_mask_of(*seen, *image, survey) || is_stated_mask(field.name, job.context.options)))
      masks.append(to_text(field.name));
  }
  const std::vector<FieldSpec> staged = job.batches.staged_fields(false);
  facts["fields"] = to_texts(staged, &FieldSpec::name);
  nb::dict made;
  for (const Output& output :
       job.batches.images ? job.batches.images->outputs() : std::span<const Output>()) {
    const nb::object member = to_text(output.member);
    if (!made.contains(member)) made[member] = nb::list();
    nb::cast<nb::list>(made[member]).append(to_text(staged[output.field].name));
  }
  facts["made"] = made;
  facts["has_views"] = job.batches.images && !job.context.options.views.empty();
  facts["masks"] = masks;
  facts["label"] = to_text(find_field(fields, survey.label) ? survey.label : "");
  facts["image"] = to_text(image != nullptr ? image->name : "");
  facts["decodes"] = job.batches.images != nullptr;
}

}  // namespace

nb::dict describe(const Job& job) {
  const Options& options = job.context.options;
  nb::dict facts;
  describe_fields(job, facts);
  facts["classes"] = to_texts(job.dataset.class_names());
  facts["records"] = job.dataset.index().records();
  facts["draws"] = job.order.shape().draws;
  facts["batches"] = job.order.shape().batches;
  facts["batch_size"] = options.batch_size;
  facts["repeat"] = options.repeat;
  facts["drop_last"] = options.drop_last;
  facts["seed"] = options.seed;
  facts["shuffles"] = options.order != Order::stored;
  facts["skips"] = options.on_error == OnError::skip;
  facts["may_be_random"] = decodes_images(options);
  facts["shrink"] = options.shrink;
  facts["shrink_quality"] = options.shrink_quality;
  facts["rank"] = options.rank;
  facts["lanes"] = options.lanes;
  facts["world_size"] = options.world_size;
  return facts;
}

nb::list names_of(const std::vector<FieldKind>& kinds) {
  static constexpr std::array kNames{"even", "ragged", "text", "name"};
  return to_texts(kinds, [](FieldKind kind) { return kNames.at(static_cast<std::size_t>(kind)); });
}

}  // namespace forebay::python
