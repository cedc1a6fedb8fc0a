#pragma once

#include "formats/format.hpp"

// A landmark is the start of a record, known by its file's name, its place in that file and its
// checksum. A dataset that has grown still has its landmarks, and another dataset has not. As text,
// they are four hexadecimal numbers each, with blanks between.
namespace forebay {

// Appends the landmark of the record at this offset of the format's source. `start` is all of the
// record, or at least its first page.
void add_landmark(const Format& format, std::uint64_t offset, Bytes start, std::string& landmarks);

// Whether the dataset has more than half of them; false if the text is malformed. Throws DataError.
bool has_most_landmarks(const Format& format, std::string_view landmarks);

}  // namespace forebay
