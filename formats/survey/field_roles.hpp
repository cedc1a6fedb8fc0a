#pragma once

#include "formats/survey/survey.hpp"

// Which of a dataset's fields is the image, and which are its masks.
namespace forebay {

// Judges by the field's name and type.
bool may_be_the_image(const FieldSurvey& field);

// The indexes in `fields` of the candidates for the image; exactly one if the choice is clear.
// `wanted` is the option `image`.
std::vector<std::size_t> likely_images(std::span<const FieldSpec> fields, const Survey& survey,
                                       std::string_view wanted);

// Whether `field` describes `image` pixel by pixel, and is wrong if only the image moves.
bool is_mask_of(const FieldSurvey& field, const FieldSurvey& image, const Survey& survey);

// The names of the masks that the image options would put out of line with the image.
std::vector<std::string> masks_left_behind(std::span<const FieldSpec> fields, const Survey& survey,
                                           const Options& options);

}  // namespace forebay
