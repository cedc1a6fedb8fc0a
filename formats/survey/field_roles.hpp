#pragma once

#include "formats/survey/survey.hpp"

// Which of a dataset's fields is the image, and which are its masks.
namespace forebay {

// Judges by the field's name and type.
bool may_be_the_image(const FieldSurvey& field);

// The indexes in `fields` of the candidates for the image; exactly one if the choice is clear.
// The options `image` and `masks` have a say.
std::vector<std::size_t> likely_images(std::span<const FieldSpec> fields, const Survey& survey,
                                       const Options& options);

// Whether `field` describes `image` pixel by pixel, and is wrong if only the image moves.
bool is_mask_of(const FieldSurvey& field, const FieldSurvey& image, const Survey& survey);
// Whether the option `masks` names it.
bool is_stated_mask(std::string_view field, const Options& options);

// The names of the masks that the image options would put out of line with the image.
std::vector<std::string> masks_left_behind(std::span<const FieldSpec> fields, const Survey& survey,
                                           const Options& options);

}  // namespace forebay
