#pragma once

#include "formats/format.hpp"

namespace forebay {

// CSV or TSV files with the same columns; docs/csv.md has the rules. A held-out split takes the
// roles and the order of its columns from the training split, if one is found. Throws Error.
std::unique_ptr<Format> open_csv(const FileSet& files, const Opening& opening,
                                 const FindTrainingSplit& find_training = {});

}  // namespace forebay
