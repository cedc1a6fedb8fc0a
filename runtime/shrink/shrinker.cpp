#include "runtime/shrink/shrinker.hpp"

#include <fmt/core.h>

#include "formats/fields/names.hpp"
#include "formats/survey/field_roles.hpp"
#include "runtime/image/resample.hpp"
#include "runtime/shrink/jpeg_writer.hpp"

namespace forebay {
namespace {

// A row has one more field, which is the record's size as stored.
class ShrunkDecoder final : public Decoder {
 public:
  explicit ShrunkDecoder(const Decoder& stored)
      : Decoder(stored.name(), {stored.fields().begin(), stored.fields().end()}) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    std::uint64_t stored_bytes = 0;
    read_row(record.bytes, fields().size() + 1,
             [&](std::size_t field, ElementType type, Shape shape, Bytes value) {
               if (field < fields().size()) return out.add_copy(field, type, shape, value);
               if (value.size() == sizeof stored_bytes)
                 stored_bytes = load<std::uint64_t>(value.data());
             });
    return stored_bytes;
  }
};

// As torchvision's Resize rounds, so that a later resize to the same side does nothing.
Dimensions with_shorter_side(Dimensions size, std::uint64_t side) {
  const std::uint64_t shorter = std::min(size.width, size.height);
  return {static_cast<std::uint32_t>(size.width * side / shorter),
          static_cast<std::uint32_t>(size.height * side / shorter)};
}

bool is_npy_with_sides(std::string_view file, Dimensions sides) {
  return file.starts_with("\x93NUMPY") &&
         file.substr(0, file.find('\n', 10))
                 .find(fmt::format("{}, {}", sides.height, sides.width)) != std::string_view::npos;
}

void resize(ImageReader& reader, Dimensions size, bool is_planar, std::byte* into) {
  thread_local Resampler resampler;
  resampler.read(reader, std::array{View::whole(reader.size(), size)});
  const bool has_planes = is_planar || reader.is_grey();
  resampler.deliver(0,
                    {into, has_planes ? std::size_t{size.width} * size.height : 0,
                     reader.is_grey() ? Channels::gray : Channels::rgb, nullptr},
                    fastest_kernels());
}

}  // namespace

std::optional<std::size_t> Shrinker::find_image(const Dataset& dataset, const Options& options) {
  const std::vector<std::size_t> likely =
      likely_images(dataset.decoder().fields(), dataset.survey(), options);
  if (likely.size() != 1) return std::nullopt;
  // `fields` may have left only its mask.
  const std::string& name = dataset.decoder().fields()[likely[0]].name;
  const bool is_mask = is_named_like_mask(name) || name == dataset.survey().label;
  return is_mask && options.image.empty() ? std::nullopt : std::optional(likely[0]);
}

Shrinker::Shrinker(const Dataset& dataset, std::size_t image, const Options& options)
    : stored_(dataset.decoder()),
      decoder_(std::make_unique<ShrunkDecoder>(stored_)),
      image_(image),
      shorter_side_(options.shrink.value()),
      quality_(options.shrink_quality) {
  const Survey& survey = dataset.survey();
  const FieldSurvey& seen_image = *survey.field(stored_.fields()[image].name);
  for (const FieldSpec& field : stored_.fields()) {
    const FieldSurvey* const seen = survey.field(field.name);
    // A table's survey may not have seen whether its bytes are images.
    const bool may_be_file = seen != nullptr && seen->type == "uint8" && seen->shape.size() == 1;
    are_masks_.push_back(seen != nullptr && (is_mask_of(*seen, seen_image, survey) ||
                                             is_stated_mask(field.name, options) ||
                                             (may_be_file && is_named_like_mask(field.name))));
  }
}

// A record's fields, which a decoder may give in any order.
class Shrinker::Fields final : public FieldWriter {
 public:
  explicit Fields(std::size_t count) : values_(count) {}

  std::byte* add(std::size_t field, ElementType type, Shape shape,
                 std::size_t size_bytes) override {
    values_[field] = {true, type, {shape.begin(), shape.end()}, std::vector<std::byte>(size_bytes)};
    return values_[field].bytes.data();
  }

  [[nodiscard]] bool has(std::size_t field) const { return values_[field].is_set; }
  [[nodiscard]] FieldValue operator[](std::size_t field) const {
    return {values_[field].type, values_[field].shape, values_[field].bytes};
  }

 private:
  struct Value {
    bool is_set = false;
    ElementType type{};
    std::vector<std::int64_t> shape;
    std::vector<std::byte> bytes;
  };

  std::vector<Value> values_;
};

bool Shrinker::shrink(StoredRecord record, RowWriter& row) const try {
  const std::size_t count = stored_.fields().size();
  Fields stored(count);
  const std::uint64_t stored_bytes = stored_.decode(record, stored);
  const Fields shrunk = shrink_fields(stored);
  row.clear();
  for (std::size_t field = 0; field < count; ++field) {
    const FieldValue value = shrunk.has(field) ? shrunk[field] : stored[field];
    if (stored.has(field)) row.add_copy(field, value.type, value.shape, value.bytes);
  }
  row.add_integer(count, static_cast<std::int64_t>(stored_bytes));
  return shrunk.has(image_);
} catch (const BadRecord& bad) {
  row.set_bad(bad.what());
  return false;
}

Shrinker::Fields Shrinker::shrink_fields(const Fields& stored) const try {
  Fields shrunk(are_masks_.size());
  const std::optional<Scaling> scaling = shrink_image(stored[image_], shrunk);
  for (std::size_t field = 0; scaling && field < are_masks_.size(); ++field) {
    const FieldValue value = stored[field];
    if (field == image_ || value.bytes.empty()) continue;
    // Only a record's own image tells whether an array has its sides.
    if (are_masks_[field] || value.shape.size() > 1)
      add_scaled_mask(field, value, *scaling, shrunk);
    if (is_npy_with_sides(as_text(value.bytes), scaling->before)) return Fields(are_masks_.size());
  }
  return shrunk;
} catch (const BadRecord&) {
  // The user's own decoder may know the file. Ours reports it when it is drawn.
  return Fields(are_masks_.size());
}

std::optional<Scaling> Shrinker::shrink_image(const FieldValue& image, FieldWriter& out) const {
  const std::unique_ptr<ImageReader> reader = open_image(image);
  const Dimensions before = reader->size();
  if (std::min(before.width, before.height) <= shorter_side_ || reader->has_16_bits() ||
      reader->has_alpha())
    return std::nullopt;
  const Dimensions after = with_shorter_side(before, shorter_side_);
  const std::size_t size_bytes =
      std::size_t{after.width} * after.height * (reader->is_grey() ? 1 : 3);
  if (image.shape.size() > 1) {
    const bool is_planar = has_channels_first(image.shape);
    std::vector<std::int64_t> shape(image.shape.begin(), image.shape.end());
    shape[is_planar ? 1 : 0] = after.height;
    shape[is_planar ? 2 : 1] = after.width;
    resize(*reader, after, is_planar, out.add(image_, image.type, shape, size_bytes));
  } else {
    std::vector<std::byte> pixels(size_bytes);
    resize(*reader, after, false, pixels.data());
    const JpegSettings settings{after, reader->is_grey(), quality_, orientation_of(image.bytes)};
    out.add_flat(image_, ElementType::uint8, as_bytes(encode_jpeg(pixels, settings)));
  }
  return Scaling{before, after};
}

}  // namespace forebay
