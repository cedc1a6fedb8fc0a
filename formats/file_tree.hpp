#pragma once

#include "formats/format.hpp"
#include "formats/listing.hpp"

namespace forebay {

// The listed files under `root`, which is canonical, as plain bytes: the records are equal pieces
// of the listing's address space, whatever files they fall in. Reading a file that is no longer as
// listed throws DataError. `notes` must outlive the result.
std::unique_ptr<Format> open_file_tree(const std::filesystem::path& root,
                                       std::shared_ptr<const Listing> listing, const IoSetup& io,
                                       Notes& notes);

}  // namespace forebay
