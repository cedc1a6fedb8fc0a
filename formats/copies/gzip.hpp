#pragma once

#include "formats/open_context.hpp"
#include "io/file_set.hpp"

namespace forebay {

// Decompresses about a page from the start of a file; nullopt unless the file is gzip or zlib.
std::optional<std::string> inflate_head(std::string_view head);

// A copy of `files` in which each compressed file is decompressed. Throws Error.
FileSet inflate_files(const FileSet& files, bool (*is_compressed)(std::string_view head),
                      const OpenContext& context);

}  // namespace forebay
