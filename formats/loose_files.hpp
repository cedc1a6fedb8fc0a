#pragma once

#include "formats/format.hpp"
#include "formats/opening.hpp"
#include "io/find_files.hpp"

// Datasets that have a file for each record.
namespace forebay {

bool is_named_like_image(std::string_view name);

// Labels come from the folders directly under the root, numbered by their sorted names, and ids are
// in torchvision's order. Files that are in no folders have no labels. Throws DataError.
std::unique_ptr<Format> open_class_folders(const FoundFiles& found);

// Whether a text is a list of paths, each with a label. `head` is its start.
bool looks_like_list(const FileSet& lists, std::string_view head, const Options& options);

// Caffe's list files. Ids are in the order of the lines. Throws DataError.
std::unique_ptr<Format> open_lists(const FileSet& lists, const Opening& opening);

}  // namespace forebay
