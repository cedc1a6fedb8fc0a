#include "runtime/job/batch_format.hpp"

#include "base/options/image.hpp"
#include "formats/survey/field_choice.hpp"

namespace forebay {
namespace {

std::unique_ptr<ImageTransform> transform_for(const Dataset& dataset, const Context& context) {
  const Options& options = context.options;
  Notes& notes = *context.notes;
  if (!decodes_images(options)) return nullptr;
  const std::span<const FieldSpec> fields = dataset.decoder().fields();
  if (options.raw) {
    notes.warn("the image options do nothing, since records are delivered as they are stored");
  } else if (context.view_fields.empty() && options.masks.empty() &&
             Outputs::lack_image(options, fields, dataset.survey())) {
    notes.note("the image options do nothing, since `fields` leaves the image out");
  } else {
    return std::make_unique<ImageTransform>(
        options, Outputs(options, context.view_fields, fields, dataset.survey(), dataset.name()),
        dataset.survey());
  }
  return nullptr;
}

// A batch of images is staged twice: parsed, and then decoded.
std::vector<FieldSpec> fields_to_budget(const Dataset& dataset, const ImageTransform* images) {
  std::vector<FieldSpec> fields;
  if (images != nullptr) fields = images->fields_with(images->type());
  std::ranges::copy(dataset.parser().fields(), std::back_inserter(fields));
  // Leaving fields out does not change the computed sizes; but the name takes room of its own.
  for (const FieldSpec& field : dataset.decoder().fields()) {
    if (field.name == kNameField && !find_field(dataset.parser().fields(), field.name))
      fields.push_back(field);
  }
  return fields;
}

}  // namespace

BatchFormat::BatchFormat(const Dataset& dataset, const Context& context)
    : records(dataset, context.options, *context.notes),
      parsed_fields(dataset.decoder().fields()),
      images(transform_for(dataset, context)),
      overheads(dataset.index(), fields_to_budget(dataset, images.get()), context.options) {
  const Options& options = context.options;
  const Format& format = dataset.format();
  if (const FrameDecoder* const frames = records.frames()) {
    overheads.producer_bytes = frame_producer_bytes(*frames, dataset.index(), options.dram.bytes);
    overheads.producer_grows = true;
  } else if (format.producer() != nullptr || format.is_padded() || dataset.classes() != nullptr)
    overheads.producer_bytes = Overheads::producer_share(options.dram.bytes);
}

std::vector<FieldSpec> BatchFormat::staged_fields(bool is_for_gpu) const {
  if (!images) return {parsed_fields.begin(), parsed_fields.end()};
  return images->fields_with(is_for_gpu && images->may_widen() ? ElementType::uint8
                                                               : images->type());
}

}  // namespace forebay
