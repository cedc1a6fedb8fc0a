#pragma once

#include <functional>

#include "io/file_set.hpp"

// Reads the lines of a hand-edited list. Any line ending is accepted. `encoding` is the value of
// that option, and a byte-order mark overrides it.
namespace forebay {

struct Line {
  std::string_view text;  // In UTF-8, without its terminator and the blanks around it.
  std::uint64_t number;   // From 1.
  std::uint64_t offset;   // In the file; exact if the text before it is ASCII or UTF-8.
};
using VisitLine = std::function<void(const Line&)>;

// These call visit() for each line that is not blank. They throw DataError for a line that is over
// 64 KiB, or is not in the encoding.
void each_line(const FileSet& files, std::size_t file, const std::string& encoding,
               const VisitLine& visit);
// The same, for a local file.
void each_line(const std::string& path, const std::string& encoding, const VisitLine& visit);

// A whole text, or the start of one, in UTF-8 and with no byte-order mark.
std::string decoded_text(std::string_view bytes, const std::string& encoding, bool is_whole = true);

// The complete lines at the start of a file, in UTF-8 and with no byte-order mark. Invalid bytes
// are left for each_line() to report.
std::string first_lines(const FileSet& files, std::size_t file, const std::string& encoding);

}  // namespace forebay
