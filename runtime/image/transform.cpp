#include "runtime/image/transform.hpp"

#include <fmt/core.h>

#include "base/option_table.hpp"
#include "formats/survey/field_roles.hpp"
#include "runtime/image/resample.hpp"
#include "runtime/order/permutation.hpp"

namespace forebay {
namespace {

// A guess, for images of any size: pixels for each byte of a file.
constexpr double kPixelsPerStoredByte = 4;
constexpr std::uint64_t kImagePurpose = 0x696D616765;

std::size_t require_image(std::span<const FieldSpec> fields, const Survey& survey,
                          const std::string& wanted, const std::string& dataset) {
  const std::vector<std::size_t> likely = likely_images(fields, survey, wanted);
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

Normalization normalization_of(const Options& options, std::uint32_t channels) {
  const auto value_for = [&](const char* name, const std::vector<float>& values,
                             std::size_t channel, float unset) {
    if (values.size() > channels) {
      throw OptionError(fmt::format(
          "{}: it has {} values, but the images are grey; give one, or set `channels` to rgb", name,
          values.size()));
    }
    return 255 * (values.empty() ? unset : values[channel % values.size()]);
  };
  Normalization result{.channels = channels};
  for (std::size_t channel = 0; channel < channels; ++channel) {
    result.offset[channel] = value_for("mean", options.mean, channel, 0);
    result.factor[channel] = 1 / value_for("std", options.std, channel, 1);
  }
  return result;
}

}  // namespace

bool ImageTransform::is_left_out(const Options& options, std::span<const FieldSpec> fields,
                                 const Survey& survey) {
  const auto is_image = [&](const FieldSurvey& seen) {
    return options.image.empty() ? may_be_the_image(seen) : seen.name == options.image;
  };
  return std::ranges::any_of(survey.fields, is_image) &&
         std::ranges::none_of(survey.fields, [&](const FieldSurvey& seen) {
           return is_image(seen) && find_field(fields, seen.name);
         });
}

ImageTransform::ImageTransform(const Options& options, std::span<const FieldSpec> fields,
                               const Survey& survey, const std::string& dataset,
                               const Kernels& kernels)
    : options_(options),
      kernels_(kernels),
      fields_(fields.begin(), fields.end()),
      field_(require_image(fields, survey, options.image, dataset)),
      seen_(*survey.field(fields[field_].name)),
      stored_channels_(channels_of_array(seen_.shape)),
      channels_(options.channels.value_or(stored_channels_ == 1 ? Channels::gray : Channels::rgb)),
      // Version 1 left an array's channels in their order, and cut 16 bits to 8.
      is_bgr_(reads_as_version_1(options) ? channels_ == Channels::bgr : survey.is_bgr),
      keeps_depth_(!reads_as_version_1(options) && options.dtype != ElementType::uint8) {
  if (options.dtype == ElementType::float32 || !options.mean.empty() || !options.std.empty())
    to_float_ = normalization_of(options, channel_count());
}

FieldSpec ImageTransform::room_for(ElementType type) const {
  const std::string& name = fields_[field_].name;
  const std::uint64_t pixel_bytes = channel_count() * size_of(type);
  if (const std::optional<ImageSize> size = options_.image_size)
    return {name, pixel_bytes * size->height * size->width, 0};
  const double pixels = stored_channels_ > 0 ? 1.0 / stored_channels_ : kPixelsPerStoredByte;
  return {name, 0, pixels * static_cast<double>(pixel_bytes)};
}

std::vector<FieldSpec> ImageTransform::fields_with(ElementType type) const {
  std::vector<FieldSpec> fields = fields_;
  fields[field_] = room_for(type);
  return fields;
}

bool ImageTransform::leaves_turned(const FieldValue& image) const {
  return !options_.upright && image.shape.size() <= 1 && orientation_of(image.bytes) != kUpright;
}

bool ImageTransform::is_plain_jpeg(const FieldValue& image) const {
  const bool moves_pixels = options_.image_size || options_.flip || options_.upright;
  return !moves_pixels && channels_ == Channels::rgb && !to_float_ && !is_planar() &&
         image.shape.size() <= 1 && is_jpeg(image.bytes);
}

std::unique_ptr<ImageReader> ImageTransform::open(const FieldValue& image) const {
  const bool is_turned = options_.upright && image.shape.size() <= 1;
  return upright(open_image(image, is_bgr_), is_turned ? orientation_of(image.bytes) : kUpright);
}

ImageTransform::Axes ImageTransform::shape_of(const FieldValue& image) const {
  const std::optional<ImageSize> size = options_.image_size;
  const auto [width, height] = size ? Dimensions{size->width, size->height} : open(image)->size();
  return is_planar() ? Axes{channel_count(), height, width} : Axes{height, width, channel_count()};
}

void ImageTransform::apply(const FieldValue& image, std::uint64_t seed, ElementType type,
                           std::byte* pixels) const {
  const std::unique_ptr<ImageReader> reader = open(image);
  if (keeps_depth_ && type == ElementType::float32) {
    reader->keep_depth();
  } else if (keeps_depth_ && reader->has_16_bits() && reader->is_grey()) {
    // A photograph loses nothing that matters, but a depth map or a scan may lose all.
    throw BadRecord("it is a 16-bit PNG, and would be cut to 8 bits",
                    to_float_ ? "set `device` to cpu to keep them"
                              : "set `dtype` to float32 to keep them, or to uint8 to cut them");
  }
  const View view = choose_view(options_, reader->size(), seed);
  const bool has_planes = is_planar() || channels_ == Channels::gray;
  resample(*reader, view,
           {pixels, has_planes ? std::size_t{view.across.delivered} * view.down.delivered : 0,
            channels_, to_float_ && type == ElementType::float32 ? &*to_float_ : nullptr},
           kernels_);
}

std::uint64_t ImageTransform::seed_of(std::uint64_t epoch, std::uint64_t draw) const {
  return derive_key(derive_key(derive_key(options_.seed, kImagePurpose), epoch), draw);
}

}  // namespace forebay
