#pragma once

#include "formats/format.hpp"
#include "io/find_files.hpp"

// A folder of images, beside folders with a mask for each: "images/7.jpg" and "masks/7.png".
namespace forebay {

// Whether the option `masks` names folders of the dataset.
bool has_mask_folders(const FoundFiles& found, const Options& options);

// Each mask is a field with its folder's name. Throws DataError.
std::unique_ptr<Format> open_paired_folders(const FoundFiles& found, const OpenContext& context);

}  // namespace forebay
