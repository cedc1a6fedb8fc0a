#pragma once

#include <filesystem>

#include "formats/format.hpp"
#include "io/queue/io_setup.hpp"

namespace forebay {

// Whether to leave out a file, or all of a directory.
using Excluded = std::function<bool(const std::filesystem::path& path)>;

// Follows links. Lists the regular files that are readable and not empty; if `root` is one, its
// name is "". Throws DataError past Listing::kMostFiles.
Listing list_file_tree(const std::filesystem::path& root, const Excluded& excluded, Notes& notes);

// The listed files under `root`, which is canonical, as plain bytes: the records are equal pieces
// of the listing's address space, whatever files they fall in. Reading a file that is no longer as
// listed throws DataError. `notes` must outlive the result.
std::unique_ptr<Format> open_file_tree(const std::filesystem::path& root,
                                       std::shared_ptr<const Listing> listing, const IoSetup& io,
                                       Notes& notes);

}  // namespace forebay
