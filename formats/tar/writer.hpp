#pragma once

#include "formats/output/output.hpp"

namespace forebay {

// One WebDataset shard. A sample's key is its id, and each field is a member.
extern const OutputFormat kTarOutput;

}  // namespace forebay
