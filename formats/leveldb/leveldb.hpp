#pragma once

#include "formats/format.hpp"
#include "formats/opening.hpp"

namespace forebay {

// Whether a folder's files are those of a LevelDB.
bool looks_like_leveldb(const FileSet& folder);

// Records are the live values, in key order. Nothing in the folder is written or locked. Throws
// Error.
std::unique_ptr<Format> open_leveldb(const FileSet& folder, const Opening& opening);

}  // namespace forebay
