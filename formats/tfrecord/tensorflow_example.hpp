#pragma once

#include "formats/schema/named_fields.hpp"

namespace forebay {

// tf.train.Example and SequenceExample.
extern const MessageKind kTensorFlowExample;

}  // namespace forebay
