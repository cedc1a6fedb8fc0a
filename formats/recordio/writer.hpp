#pragma once

#include "formats/output/output.hpp"

namespace forebay {

// MXNet's image records: an IRHeader, and then the data. The .idx beside them has keys from 0.
extern const OutputFormat kRecordIoOutput;

// SageMaker's Records. They are never split into parts, since its SDK would not join them.
extern const OutputFormat kRecordIoProtobufOutput;

}  // namespace forebay
