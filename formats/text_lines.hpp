#pragma once

#include <functional>

#include "io/file_set.hpp"

// The lines of a list that people may have edited: with any line ends, and in `encoding`, a value
// of that option, unless a byte-order mark says otherwise.
namespace forebay {

struct Line {
  std::string_view text;  // In UTF-8, without its terminator and the blanks around it.
  std::uint64_t number;   // From 1.
  std::uint64_t offset;   // In the file, if all before it is ASCII or UTF-8.
};
using VisitLine = std::function<void(const Line&)>;

// These call visit() for each line that is not blank. They throw DataError for a line that is over
// 64 KiB, or is not in the encoding.
void each_line(const FileSet& files, std::size_t file, const std::string& encoding,
               const VisitLine& visit);
// Of a file on this machine.
void each_line(const std::string& path, const std::string& encoding, const VisitLine& visit);

// A whole text, or the start of one, in UTF-8 and with no byte-order mark.
std::string decoded_text(std::string_view bytes, const std::string& encoding, bool is_whole = true);

// The whole lines at the start of a file, in UTF-8 and with no byte-order mark, to guess from. What
// is not in the encoding is left for each_line() to report.
std::string first_lines(const FileSet& files, std::size_t file, const std::string& encoding);

}  // namespace forebay
