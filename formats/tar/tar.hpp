#pragma once

#include "formats/format.hpp"

namespace forebay {

// `head` is the start of the file.
bool looks_like_tar(std::string_view head);

// Records are WebDataset's samples: neighbouring members whose names agree up to the first dot of
// their last component. What follows the dot names the field. Lone images in several folders
// have those as their classes. Throws OptionError.
std::unique_ptr<Format> open_tar(FileSet files, const Options& options);

}  // namespace forebay
