#pragma once

#include "formats/survey/survey.hpp"

namespace forebay {

// A field of a batch that is made from a record's image.
struct Output {
  enum class Kind { image, mask, crop, flip };

  Kind kind;
  std::size_t view;
  std::size_t input;   // Its place among the inputs; that of the image, but for a mask.
  std::string member;  // The name that all of its views share.
  std::size_t field;   // In the batch.
};

// Which of a record's fields an ImageTransform takes, and which of a batch's it makes. A batch has
// the record's fields in their places, with the first view in place of each input, and then the
// rest.
struct Outputs {
  // Whether the option `fields` has left the image out of `fields`.
  static bool lack_image(const Options& options, std::span<const FieldSpec> fields,
                         const Survey& survey);

  // `extras` are kCropField and kFlipField, if they are wanted. Throws OptionError, naming
  // `dataset`, if no field is the image or a mask is missing.
  Outputs(const Options& options, std::span<const std::string> extras,
          std::span<const FieldSpec> parsed, const Survey& survey, const std::string& dataset);

  std::vector<std::size_t> inputs;  // The fields of the image, and then of its masks.
  std::vector<Output> all;          // By view; the image is the first of each.
  std::vector<FieldSpec> fields;    // The batch's. Those of outputs have only their names.
};

}  // namespace forebay
