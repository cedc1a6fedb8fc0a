#pragma once

#include "formats/format.hpp"

namespace forebay {

// `head` is the start of the file.
bool looks_like_tfrecord(std::string_view head);

// Both CRCs are checked in the scan, and the data's again whenever a record is decoded.
std::unique_ptr<Format> open_tfrecord(FileSet files);

}  // namespace forebay
