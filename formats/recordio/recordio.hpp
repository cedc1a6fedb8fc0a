#pragma once

#include "formats/format.hpp"

namespace forebay {

// `head` is the start of the file.
bool looks_like_recordio(std::string_view head);
// Whether a file that does holds SageMaker's Records. Throws DataError.
bool holds_sagemaker_records(const FileSet& files, std::size_t file, std::string_view head);

// MXNet's. Any .idx files beside `originals`, which are `files` before they were unpacked, are
// checked against them. Throws DataError.
std::unique_ptr<Format> open_recordio(FileSet files, const FileSet& originals);

std::unique_ptr<Format> open_recordio_protobuf(FileSet files);

}  // namespace forebay
