#pragma once

#include "formats/survey/survey.hpp"
#include "runtime/image/kernels.hpp"

namespace forebay {

// Turns one field's values into pixels, as the image options say. Thread-safe.
class ImageTransform {
 public:
  using Axes = std::array<std::int64_t, 3>;

  // Whether the option `fields` has left the image out of `fields`.
  static bool is_left_out(const Options& options, std::span<const FieldSpec> fields,
                          const Survey& survey);

  // `fields` are those that are delivered. Throws OptionError, naming `dataset`, if none is the
  // image.
  ImageTransform(const Options& options, std::span<const FieldSpec> fields, const Survey& survey,
                 const std::string& dataset, const Kernels& kernels = fastest_kernels());

  [[nodiscard]] std::size_t field() const { return field_; }
  [[nodiscard]] bool is_planar() const { return options_.layout == Layout::chw; }
  // Set if the trainer gets floats.
  [[nodiscard]] const std::optional<Normalization>& to_float() const { return to_float_; }
  [[nodiscard]] ElementType type() const {
    return to_float_ ? ElementType::float32 : ElementType::uint8;
  }
  // Whether a GPU may be sent bytes to make the floats of, which images of 16 bits rule out.
  [[nodiscard]] bool may_widen() const {
    return to_float_ && !(keeps_depth_ && seen_.has_16_bit_images);
  }
  // The image's field, for pixels of `type`; and all the fields, with that one among them.
  [[nodiscard]] FieldSpec room_for(ElementType type) const;
  [[nodiscard]] std::vector<FieldSpec> fields_with(ElementType type) const;

  // Whether it is stored turned, and `upright` is not set.
  [[nodiscard]] bool leaves_turned(const FieldValue& image) const;

  // Whether it is a JPEG, and apply() would give all of its pixels as stored: RGB bytes, row by
  // row.
  [[nodiscard]] bool is_plain_jpeg(const FieldValue& image) const;

  // These throw BadRecord.
  [[nodiscard]] Axes shape_of(const FieldValue& image) const;
  // `type` is type(), or uint8 if the floats are to be made later. `pixels` is aligned for it.
  void apply(const FieldValue& image, std::uint64_t seed, ElementType type,
             std::byte* pixels) const;

  // What decides the random choices for one draw of an epoch.
  [[nodiscard]] std::uint64_t seed_of(std::uint64_t epoch, std::uint64_t draw) const;

 private:
  [[nodiscard]] std::unique_ptr<ImageReader> open(const FieldValue& image) const;
  [[nodiscard]] std::uint32_t channel_count() const { return channels_ == Channels::gray ? 1 : 3; }

  Options options_;
  const Kernels& kernels_;
  std::vector<FieldSpec> fields_;
  std::size_t field_;
  FieldSurvey seen_;
  std::uint32_t stored_channels_;  // 0 for image files.
  Channels channels_;
  bool is_bgr_;  // Of arrays.
  bool keeps_depth_;
  std::optional<Normalization> to_float_;
};

}  // namespace forebay
