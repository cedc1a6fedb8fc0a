#pragma once

#include "runtime/image/mask.hpp"
#include "runtime/recipe/outputs.hpp"
#include "runtime/recipe/recipe.hpp"

namespace forebay {

// Turns a record's image and masks into pixels, as the image options say. Thread-safe.
class ImageTransform {
 public:
  // A record's values of the fields inputs().
  using Inputs = std::span<const FieldValue>;

  // Of one record's value of an output.
  struct Form {
    [[nodiscard]] std::size_t size_bytes() const { return bytes_of(type, shape); }

    ElementType type;
    std::vector<std::int64_t> shape;
  };

  // Throws OptionError.
  ImageTransform(const Options& options, Outputs outputs, const Survey& survey,
                 const Kernels& kernels = fastest_kernels());

  [[nodiscard]] std::span<const std::size_t> inputs() const { return outputs_.inputs; }
  [[nodiscard]] std::span<const Output> outputs() const { return outputs_.all; }
  // The image's, both in a record and in a batch.
  [[nodiscard]] std::size_t field() const { return outputs_.inputs[0]; }
  [[nodiscard]] const Options& options_of(const Output& output) const {
    return recipes_[output.view].options();
  }
  [[nodiscard]] bool is_planar() const { return options_.layout == Layout::chw; }
  [[nodiscard]] Channels channels() const { return channels_; }
  // Set if the trainer gets floats.
  [[nodiscard]] const std::optional<Normalization>& to_float() const { return to_float_; }
  [[nodiscard]] ElementType type() const {
    return to_float_ ? ElementType::float32 : ElementType::uint8;
  }
  // Whether a GPU may be sent bytes to make the floats of. Erasing and 16 bits need the floats
  // first.
  [[nodiscard]] bool may_widen() const {
    return to_float_ && recipes_.size() == 1 && !recipes_[0].erases() &&
           !(keeps_depth_ && seen_[0].pngs_of_16_bits > 0);
  }
  // All the fields of a batch, for pixels of `type`.
  [[nodiscard]] std::vector<FieldSpec> fields_with(ElementType type) const;

  // Whether it is stored turned, and `upright` is not set.
  [[nodiscard]] bool leaves_turned(const FieldValue& image) const;

  // Whether it is a JPEG, and apply() would give all of its pixels as stored: RGB bytes, row by
  // row.
  [[nodiscard]] bool is_plain_jpeg(const FieldValue& image) const;

  // These throw BadRecord. `type` is type(), or uint8 if the floats are to be made later.
  void describe(Inputs inputs, const Output& output, ElementType type, Form& form) const;
  // Each output has a target, which is aligned for the image's type.
  void apply(Inputs inputs, std::uint64_t seed, ElementType type,
             std::span<std::byte* const> targets) const;
  // Both, into a value for each output.
  void apply(Inputs inputs, std::uint64_t seed, std::vector<std::vector<std::byte>>& values) const;

  // What decides the random choices for one draw of an epoch.
  [[nodiscard]] std::uint64_t seed_of(std::uint64_t epoch, std::uint64_t draw) const;

 private:
  [[nodiscard]] std::unique_ptr<ImageReader> open(const FieldValue& image) const;
  [[nodiscard]] Mask open_mask(Inputs inputs, const Output& output, Dimensions image) const;
  void choose_depth(ImageReader& reader, ElementType type) const;
  [[nodiscard]] std::uint32_t channel_count() const { return channels_ == Channels::gray ? 1 : 3; }

  Options options_;
  const Kernels& kernels_;
  Outputs outputs_;
  std::vector<Recipe> recipes_;    // By view.
  std::vector<FieldSurvey> seen_;  // By input.
  std::uint32_t stored_channels_;  // 0 for image files.
  Channels channels_;
  bool is_bgr_;  // Of arrays.
  bool keeps_depth_;
  bool changes_nothing_;
  std::optional<Normalization> to_float_;
};

}  // namespace forebay
