#pragma once

#include "formats/opening.hpp"
#include "io/file_set.hpp"

namespace forebay {

// Text whose delimiters, quotes and digits are the bytes that they are in ASCII, so that it can be
// split before it is decoded.
struct AsciiText {
  FileSet files;
  std::string encoding;
  std::string saved_encoding;  // Another, if `files` are a copy.
};

// `files` themselves if they are so, and otherwise their copy in UTF-8. Throws Error.
AsciiText as_ascii_text(const FileSet& files, const Opening& opening);

}  // namespace forebay
