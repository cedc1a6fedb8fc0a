#pragma once

#include "formats/opening.hpp"
#include "io/file_set.hpp"

namespace forebay {

// Up to a page of what a gzip or zlib stream holds, from the start of its file; nullopt if that is
// neither.
std::optional<std::string> inflate_head(std::string_view head);

// `files`, with those that `is_compressed` says so of inflated. Throws Error.
FileSet inflate_files(const FileSet& files, bool (*is_compressed)(std::string_view head),
                      const Opening& opening);

}  // namespace forebay
