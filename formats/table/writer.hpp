#pragma once

#include "formats/output/output.hpp"

namespace forebay {

// One file, with a column for each field, and the metadata by which `datasets` knows its images and
// classes.
extern const OutputFormat kParquetOutput;

}  // namespace forebay
