#pragma once

#include "formats/output/output.hpp"

namespace forebay {

// Caffe's Datums, under keys of ten digits from 0. This is a target apart from the reader because
// it links liblmdb, which the library and the shim's host must not load.
extern const OutputFormat kLmdbOutput;

}  // namespace forebay
