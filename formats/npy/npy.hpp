#pragma once

#include "formats/format.hpp"
#include "formats/opening.hpp"

namespace forebay {

// `head` is the start of the file.
inline bool looks_like_npy(std::string_view head) {
  return head.size() >= 12 && head.starts_with("\x93NUMPY");
}

// Records are rows. Files whose names differ only in their digits follow each other; other files
// lie side by side, as fields. Throws Error.
std::unique_ptr<Format> open_npy(FileSet files, const Opening& opening);

}  // namespace forebay
