#include "formats/survey/field_roles.hpp"

#include "base/options/image.hpp"
#include "formats/fields/names.hpp"

namespace forebay {
namespace {

bool is_bytes(const FieldSurvey& field) { return field.type == "uint8" && !field.shape.empty(); }

// The height and width of an array of pixels, whose channels may come first or last.
Shape sides_of(const FieldSurvey& field) {
  const Shape shape = field.shape;
  if (shape.size() != 3) return shape.size() == 2 ? shape : Shape();
  return shape[0] == 1 || shape[0] == 3 ? shape.last(2) : shape.first(2);
}

bool moves(const FieldSurvey& image, const Options& options) {
  if (options.flip || options.pad || !options.augment.empty() ||
      (options.upright && image.shape.size() == 1))
    return true;
  if (!options.image_size) return false;
  const std::array<std::int64_t, 2> size{options.image_size->height, options.image_size->width};
  return options.crop == Crop::random || options.resize ||
         !std::ranges::equal(sides_of(image), size);
}

}  // namespace

bool may_be_the_image(const FieldSurvey& field) {
  return is_bytes(field) &&
         (is_image_field(field.name) || extension_of('.' + field.name) == "data");
}

std::vector<std::size_t> likely_images(std::span<const FieldSpec> fields, const Survey& survey,
                                       const Options& options) {
  const std::string& wanted = options.image;
  std::vector<std::size_t> named;
  std::vector<std::size_t> of_bytes;
  for (std::size_t field = 0; field < fields.size(); ++field) {
    const FieldSurvey* const seen = survey.field(fields[field].name);
    if (seen == nullptr || !is_bytes(*seen) ||
        (wanted.empty() && is_stated_mask(seen->name, options)))
      continue;
    // A file's own bytes come before its sidecars.
    const bool is_own = wanted.empty() && seen->name == "data" && survey.fields[0].name == "data";
    if (seen->name == wanted || is_own) return {field};
    of_bytes.push_back(field);
    if (may_be_the_image(*seen)) named.push_back(field);
  }
  if (!wanted.empty()) return {};
  return named.empty() ? of_bytes : named;
}

bool is_mask_of(const FieldSurvey& field, const FieldSurvey& image, const Survey& survey) {
  if (field.name == image.name) return false;
  if (field.has_image_files) {
    const bool is_flat_beside_photos =
        image.has_image_files && image.pngs == 0 && 2 * field.pngs_of_one_channel > field.pngs;
    return is_flat_beside_photos || is_named_like_mask(field.name) || field.name == survey.label;
  }
  // Such files are not looked into, and "labels.npy" may as well hold boxes.
  if (field.name.ends_with(".npy"))
    return std::ranges::any_of(letter_runs(field.name), [](std::string_view word) {
      return is_one_of(lower_case(word), {"mask", "masks", "seg", "segmentation", "depth"});
    });
  if (field.shape.size() < 2) return false;
  const Shape sides = sides_of(image);
  if (sides.empty() || std::ranges::count(sides, -1) > 0) return is_named_like_mask(field.name);
  const auto found =
      std::search(field.shape.begin(), field.shape.end(), sides.begin(), sides.end());
  return found != field.shape.end() && (!may_be_the_image(field) || field.name == survey.label);
}

bool is_stated_mask(std::string_view field, const Options& options) {
  return std::ranges::count(items_of(options.masks), field) > 0;
}

std::vector<std::string> masks_left_behind(std::span<const FieldSpec> fields, const Survey& survey,
                                           const Options& options) {
  const std::vector<std::size_t> images = likely_images(fields, survey, options);
  const FieldSurvey* const image =
      images.size() == 1 ? survey.field(fields[images[0]].name) : nullptr;
  std::vector<std::string> masks;
  if (image == nullptr || std::ranges::none_of(views_of(options), std::bind_front(moves, *image)))
    return masks;
  for (const FieldSpec& field : fields) {
    const FieldSurvey* const seen = survey.field(field.name);
    if (seen != nullptr && is_mask_of(*seen, *image, survey) &&
        !is_stated_mask(field.name, options))
      masks.push_back(field.name);
  }
  return masks;
}

}  // namespace forebay
