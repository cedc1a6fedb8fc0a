#include "runtime/job/field_kinds.hpp"

#include <set>

#include "formats/fields/label.hpp"
#include "formats/fields/names.hpp"
#include "formats/survey/field_choice.hpp"
#include "io/extent_reader.hpp"

namespace forebay {
namespace {

bool do_images_differ(const Dataset& dataset, const RecordForm& records,
                      const ImageTransform& images, const Output& view) {
  constexpr std::uint64_t kMostRecords = 64;
  constexpr std::uint64_t kAtOnce = 4;  // Photographs differ in size within the first few.
  const Index& index = dataset.index();
  const std::uint64_t count = std::min(index.records(), kMostRecords);
  const auto reader = records.open(ExtentReader::buffer_bytes_for(index.largest_record_bytes()));
  FieldCatcher image(images.field());
  std::set<std::vector<std::int64_t>> shapes;
  ImageTransform::Form form{};
  for (std::uint64_t first = 0; first < count && shapes.size() < 2; first += kAtOnce) {
    const auto extent_of = [&](std::uint64_t i) {
      return index.extent_at(Position{(first + i) * index.records() / count});
    };
    reader->read(std::min(kAtOnce, count - first), extent_of, [&](std::uint64_t i, Bytes bytes) {
      try {
        records.decoder().decode({bytes, extent_of(i).offset}, image);
        const std::array inputs{FieldValue{image.type(), image.shape(), image.value()}};
        images.describe(inputs, view, images.type(), form);
        shapes.insert(form.shape);
      } catch (const BadRecord&) {
        return;  // It is reported when it is drawn.
      }
    });
  }
  return shapes.size() > 1;
}

bool do_records_differ(const Index& index) {
  return index.stored_bytes() != index.records() * index.largest_record_bytes() ||
         index.payload_bytes() % index.records() != 0;
}

FieldKind kind_of_field(const FieldSpec& field, const Dataset& dataset, const BatchFormat& batches,
                        const Options& options) {
  const auto ragged_if = [](bool differs) { return differs ? FieldKind::ragged : FieldKind::even; };
  const FieldSurvey* const seen = dataset.survey().field(field.name);
  if (seen == nullptr && field.name == kNameField) return FieldKind::name;
  if (options.raw && dataset.format().frame_decoder() != nullptr) return FieldKind::ragged;
  if (options.raw || seen == nullptr) return ragged_if(do_records_differ(dataset.index()));
  if (is_text(field, *seen, dataset)) return FieldKind::text;

  // Files of one size need not shrink to one size.
  const ShrunkRecords* const shrunk = batches.records.shrunk();
  if (shrunk != nullptr && seen->has_image_files) return FieldKind::ragged;

  // Where a record is nothing but the field, the index knows every size.
  const bool is_all = std::ranges::all_of(dataset.parser().fields(), [&](const FieldSpec& other) {
    return other.name == field.name || (dataset.format().has_names() && other.name == "label");
  });
  if (field.name == "data" && is_all && seen->shape.size() == 1 && field.bytes_per_record == 0)
    return ragged_if(field.varies || do_records_differ(dataset.index()));
  return ragged_if(field.varies || seen->type == "mixed" ||
                   std::ranges::count(seen->shape, -1) > 0);
}

}  // namespace

bool is_text(const FieldSpec& field, const FieldSurvey& seen, const Dataset& dataset) {
  if (field.is_text) return true;
  if (seen.type != "uint8" || seen.shape.size() != 1) return false;
  const std::string_view decoder = dataset.parser().name();
  // A feature's name says little. Several strings in one come with their lengths.
  if (decoder == "tf-example") {
    return seen.has_only_text && !is_image_field(field.name) &&
           !find_field(dataset.parser().fields(), field.name + ".lengths");
  }
  const Format& format = dataset.format();
  if (!format.has_names()) return false;
  return is_named_like_text(field.name == "data" ? std::string(format.files().relative_name(0))
                                                 : '.' + field.name);
}

std::vector<FieldKind> field_kinds(const Dataset& dataset, const BatchFormat& batches,
                                   const Options& options) {
  std::vector<FieldKind> kinds;
  for (const FieldSpec& field : batches.parsed_fields)
    kinds.push_back(kind_of_field(field, dataset, batches, options));
  const ImageTransform* const images = batches.images.get();
  if (images == nullptr) return kinds;
  kinds.resize(batches.staged_fields(false).size());
  bool is_ragged = false;  // Of the view, whose image comes before its masks.
  for (const Output& output : images->outputs()) {
    if (output.kind == Output::Kind::image)
      is_ragged = !images->options_of(output).image_size &&
                  do_images_differ(dataset, batches.records, *images, output);
    const bool has_pixels = output.kind == Output::Kind::image || output.kind == Output::Kind::mask;
    kinds[output.field] = has_pixels && is_ragged ? FieldKind::ragged : FieldKind::even;
  }
  return kinds;
}

}  // namespace forebay
