#pragma once

#include "cache/directory.hpp"
#include "formats/classes/classes.hpp"
#include "formats/survey/survey.hpp"

namespace forebay {

// How a dataset's classes are numbered: as `classes` says; or else, for a validation or test split,
// as in the training split beside it; or else by their sorted names. The training split is indexed
// in `cache`, which may be null, if only that tells its classes. Throws Error if the dataset has a
// class that would get no number.
ClassNumbering number_classes(const Format& format, const Survey& survey,
                              const CacheDirectory* cache, const Options& options, Notes& notes);

}  // namespace forebay
