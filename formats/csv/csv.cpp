#include "formats/csv/csv.hpp"

#include "forebay/error.hpp"

namespace forebay {

bool looks_like_text(std::string_view head) { return head.find('\0') == std::string_view::npos; }

std::unique_ptr<Format> open_csv(FileSet files, const Opening& /*opening*/) {
  throw DataError(files.name() + ": text files are not read");
}

}  // namespace forebay
