#include "runtime/recipe/transform.hpp"

#include <fmt/core.h>

#include "base/options/image.hpp"
#include "base/options/table.hpp"

namespace forebay {
namespace {

// A guess, for images of any size: pixels for each byte of a file.
constexpr double kPixelsPerStoredByte = 4;
constexpr std::uint64_t kImagePurpose = 0x696D616765;
// Past those of a Recipe's steps.
constexpr std::uint32_t kFirstViewPurpose = 256;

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

bool changes_nothing(Options options) {
  options.channels.reset();
  options.dtype.reset();
  return stated_image_options(options).empty();
}

Dice dice_of_view(std::uint64_t seed, std::size_t view) {
  return view == 0 ? Dice(seed)
                   : Dice(seed).for_purpose(kFirstViewPurpose + static_cast<std::uint32_t>(view));
}

// Left, top, width and height, with any padding.
std::array<float, 4> rectangle_of(const View& view) {
  const auto start = [](const Stretch& each) {
    return static_cast<float>(each.start - each.before * each.step());
  };
  const auto length = [](const Stretch& each) {
    return static_cast<float>(each.size() * each.step());
  };
  return {start(view.across), start(view.down), length(view.across), length(view.down)};
}

std::vector<FieldSurvey> surveys_of(const Outputs& outputs, const Survey& survey) {
  std::vector<FieldSurvey> seen;
  for (const Output& output : std::span(outputs.all).first(outputs.inputs.size())) {
    const FieldSurvey* const field = survey.field(output.member);
    seen.push_back(field != nullptr ? *field : FieldSurvey{});
  }
  return seen;
}

// Or it could not share a batch with them.
void require_like_most(std::string_view mask, const FieldSurvey& seen) {
  if (!is_png(as_bytes(mask))) return;
  const auto is_rare = [&](bool has_it, std::uint64_t having) {
    return 2 * (has_it ? having : seen.pngs - having) < seen.pngs;
  };
  if (is_rare(is_png_of_one_channel(mask), seen.pngs_of_one_channel))
    throw BadRecord("it has another number of channels than most", "save all masks alike");
  if (is_rare(is_png_of_16_bits(mask), seen.pngs_of_16_bits))
    throw BadRecord("it has another number of bits than most", "save all masks alike");
}

// Says which mask an error is of.
template <class Action>
auto for_mask(const Output& output, Action action) try {
  return action();
} catch (const BadRecord& bad) {
  throw BadRecord(fmt::format("its mask {}: {}", quote(output.member), bad.what()));
}

}  // namespace

ImageTransform::ImageTransform(const Options& options, Outputs outputs, const Survey& survey,
                               const Kernels& kernels)
    : options_(options),
      kernels_(kernels),
      outputs_(std::move(outputs)),
      seen_(surveys_of(outputs_, survey)),
      stored_channels_(channels_of_array(seen_[0].shape)),
      channels_(options.channels.value_or(stored_channels_ == 1 ? Channels::gray : Channels::rgb)),
      // Version 1 left an array's channels in their order, and cut 16 bits to 8.
      is_bgr_(reads_as_version_1(options) ? channels_ == Channels::bgr : survey.is_bgr),
      keeps_depth_(!reads_as_version_1(options) && options.dtype != ElementType::uint8),
      changes_nothing_(changes_nothing(options) && outputs_.all.size() == 1) {
  for (Options& view : views_of(options)) recipes_.emplace_back(std::move(view));
  if (options.dtype == ElementType::float32 || !options.mean.empty() || !options.std.empty())
    to_float_ = normalization_of(options, channel_count());
}

std::vector<FieldSpec> ImageTransform::fields_with(ElementType type) const {
  std::vector<FieldSpec> fields = outputs_.fields;
  for (const Output& output : outputs_.all) {
    FieldSpec& field = fields[output.field];
    // A mask that needs more than a byte gets it.
    const std::uint64_t pixel_bytes =
        output.kind == Output::Kind::image ? channel_count() * size_of(type) : 1;
    if (output.kind == Output::Kind::crop || output.kind == Output::Kind::flip) {
      field.bytes_per_record = 4 * sizeof(float);
    } else if (const std::optional<ImageSize> size = options_of(output).image_size) {
      field.bytes_per_record = pixel_bytes * size->height * size->width;
    } else {
      const double pixels = stored_channels_ > 0 ? 1.0 / stored_channels_ : kPixelsPerStoredByte;
      field.share_of_stored = pixels * static_cast<double>(pixel_bytes);
    }
  }
  return fields;
}

bool ImageTransform::leaves_turned(const FieldValue& image) const {
  return !options_.upright && image.shape.size() <= 1 && orientation_of(image.bytes) != kUpright;
}

bool ImageTransform::is_plain_jpeg(const FieldValue& image) const {
  return changes_nothing_ && channels_ == Channels::rgb && !to_float_ && !is_planar() &&
         image.shape.size() <= 1 && is_jpeg(image.bytes);
}

std::unique_ptr<ImageReader> ImageTransform::open(const FieldValue& image) const {
  if (reads_as_version_1(options_) && is_webp(as_text(image.bytes)))
    throw BadRecord("it is a WebP, which the run that is resumed did not decode",
                    "start a new run");
  const bool is_turned = options_.upright && image.shape.size() <= 1;
  return upright(open_image(image, is_bgr_), is_turned ? orientation_of(image.bytes) : kUpright);
}

Mask ImageTransform::open_mask(Inputs inputs, const Output& output, Dimensions image) const {
  return for_mask(output, [&] {
    if (inputs[output.input].bytes.empty()) throw BadRecord("it is missing", "add it");
    require_like_most(as_text(inputs[output.input].bytes), seen_[output.input]);
    Mask mask(inputs[output.input], image, options_.layout, options_.upright);
    if (mask.size() == image) return mask;
    throw BadRecord(
        fmt::format("it is {} x {}, and the image is {} x {}", mask.size().width,
                    mask.size().height, image.width, image.height),
        "store both at one size, and if the image has an EXIF orientation, check `upright`");
  });
}

void ImageTransform::describe(Inputs inputs, const Output& output, ElementType type,
                              Form& form) const {
  const std::optional<ImageSize> stated = options_of(output).image_size;
  const auto size = [&] {
    return stated ? Dimensions{stated->width, stated->height} : open(inputs[0])->size();
  };
  switch (output.kind) {
    case Output::Kind::image: {
      const auto [width, height] = size();
      form.type = type;
      form.shape = {height, width};
      form.shape.insert(is_planar() ? form.shape.begin() : form.shape.end(), channel_count());
      break;
    }
    case Output::Kind::mask: {
      const Mask mask = open_mask(inputs, output, open(inputs[0])->size());
      form = {mask.type(), mask.shape_at(size())};
      break;
    }
    case Output::Kind::crop:
      form = {ElementType::float32, {4}};
      break;
    case Output::Kind::flip:
      form = {ElementType::boolean, {}};
  }
}

void ImageTransform::choose_depth(ImageReader& reader, ElementType type) const {
  if (!keeps_depth_ || !reader.has_16_bits()) return;
  const bool is_plain = std::ranges::all_of(recipes_, &Recipe::is_plain);
  if (type == ElementType::float32 && is_plain) return reader.keep_depth();
  // A photograph loses nothing that matters, but a depth map or a scan may lose all.
  if (!reader.is_grey()) return;
  throw BadRecord(
      "it is a 16-bit PNG, and would be cut to 8 bits",
      !is_plain   ? "only crops and flips keep them, so leave the rest out, or set `dtype` to uint8"
      : to_float_ ? "set `device` to cpu to keep them"
                  : "set `dtype` to float32 to keep them, or to uint8 to cut them");
}

void ImageTransform::apply(Inputs inputs, std::uint64_t seed, ElementType type,
                           std::span<std::byte* const> targets) const {
  thread_local Canvas canvas;
  thread_local std::vector<View> views;
  const std::unique_ptr<ImageReader> reader = open(inputs[0]);
  choose_depth(*reader, type);
  views.clear();
  for (const Recipe& recipe : recipes_)
    views.push_back(
        choose_view(recipe.options(), reader->size(), dice_of_view(seed, views.size())));
  canvas.kernels = &kernels_;
  canvas.resampler.read(*reader, views);

  const bool has_planes = is_planar() || channels_ == Channels::gray;
  const Normalization* const levels =
      to_float_ && type == ElementType::float32 ? &*to_float_ : nullptr;
  std::vector<Mask> masks;  // Each is decoded once, for all views.
  for (std::size_t number = 0; number < targets.size(); ++number) {
    const Output& output = outputs_.all[number];
    const View& view = views[output.view];
    std::byte* const target = targets[number];
    switch (output.kind) {
      case Output::Kind::image: {
        const std::size_t plane =
            has_planes ? std::size_t{view.size().width} * view.size().height : 0;
        recipes_[output.view].make(canvas, output.view, view.size(),
                                   dice_of_view(seed, output.view),
                                   {target, plane, channels_, levels});
        break;
      }
      case Output::Kind::mask:
        if (output.view == 0) masks.push_back(open_mask(inputs, output, reader->size()));
        for_mask(output, [&] { masks[output.input - 1].take(view, target); });
        break;
      case Output::Kind::crop:
        std::memcpy(target, rectangle_of(view).data(), 4 * sizeof(float));
        break;
      case Output::Kind::flip:
        *target = static_cast<std::byte>(view.across.is_mirrored);
    }
  }
}

void ImageTransform::apply(Inputs inputs, std::uint64_t seed,
                           std::vector<std::vector<std::byte>>& values) const {
  values.resize(outputs_.all.size());
  std::vector<std::byte*> targets;
  Form form{};
  for (std::vector<std::byte>& value : values) {
    describe(inputs, outputs_.all[targets.size()], type(), form);
    value.resize(form.size_bytes());
    targets.push_back(value.data());
  }
  apply(inputs, seed, type(), targets);
}

std::uint64_t ImageTransform::seed_of(std::uint64_t epoch, std::uint64_t draw) const {
  return derive_key(derive_key(derive_key(options_.seed, kImagePurpose), epoch), draw);
}

}  // namespace forebay
