#pragma once

#include "formats/survey/survey.hpp"

// Which of a dataset's fields is the image, and which are its masks.
namespace forebay {

// By its name and type.
bool may_be_the_image(const FieldSurvey& field);

// The places in `fields` of those that could be meant; one, unless that is unclear. `wanted` is the
// option `image`.
std::vector<std::size_t> likely_images(std::span<const FieldSpec> fields, const Survey& survey,
                                       std::string_view wanted);

// Whether `field` describes `image` pixel by pixel, and is wrong if only the image moves.
bool is_mask_of(const FieldSurvey& field, const FieldSurvey& image, const Survey& survey);

// The names of those of `fields` that the image options would leave behind.
std::vector<std::string> masks_left_behind(std::span<const FieldSpec> fields, const Survey& survey,
                                           const Options& options);

}  // namespace forebay
