#pragma once

#include <functional>

#include "io/file_set.hpp"

namespace forebay {

struct Line {
  std::string_view text;  // Without its terminator, and the blanks around it.
  std::uint64_t number;   // From 1.
  std::uint64_t offset;   // In the file.
};

// The start of a text file as UTF-8, if it has a byte-order mark; otherwise as it is.
std::string without_byte_order_mark(std::string_view text);

// Calls visit() for each line that is not blank, of a list that people may have edited: with any
// line ends, and in UTF-16 if a byte-order mark says so. Throws DataError for a line over 64 KiB.
void each_line(const FileSet& files, std::size_t file,
               const std::function<void(const Line&)>& visit);

}  // namespace forebay
