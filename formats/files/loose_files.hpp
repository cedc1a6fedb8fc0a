#pragma once

#include "formats/format.hpp"
#include "io/find_files.hpp"

// Datasets that have a file for each record. docs/layouts.md has the rules. All of these throw
// Error.
namespace forebay {

// Whether most of the files are images, or belong to one.
bool are_mostly_images(const FileSet& files, const Options& options);

// Labels come from the folders, numbered by their sorted names, and ids are in torchvision's order.
// Files that are in no folders have no labels.
std::unique_ptr<Format> open_class_folders(const FoundFiles& found, const Opening& opening);

// Whether a text is a list or a table of paths, rather than a table of values.
bool looks_like_list(const FileSet& lists, const Options& options);

// Ids are in the order of the lines.
std::unique_ptr<Format> open_lists(const FileSet& lists, const Opening& opening);

}  // namespace forebay
