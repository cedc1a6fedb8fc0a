#pragma once

#include "formats/open_context.hpp"
#include "io/file_set.hpp"

namespace forebay {

// Text whose delimiters, quotes and digits are the bytes that they are in ASCII, so that it can be
// split before it is decoded.
struct AsciiText {
  FileSet files;
  std::string encoding;
  std::string saved_encoding;  // The original encoding, if `files` are a copy.
};

// Returns `files` if they already qualify, and otherwise a copy in UTF-8. Throws Error.
AsciiText as_ascii_text(const FileSet& files, const OpenContext& context);

}  // namespace forebay
