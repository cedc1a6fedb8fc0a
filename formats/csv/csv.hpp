#pragma once

#include "formats/format.hpp"
#include "formats/opening.hpp"

namespace forebay {

// Whether the start of a file is text, in any encoding that open_csv() reads.
bool looks_like_text(std::string_view head);

// CSV or TSV files with the same columns; docs/csv.md has the rules. Throws Error.
std::unique_ptr<Format> open_csv(FileSet files, const Opening& opening);

}  // namespace forebay
