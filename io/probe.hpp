#pragma once

#include "io/source.hpp"

// Short measurements of the storage under a source. They throw DataError.
namespace forebay {

// In bytes a second, from a quarter of a second of sequential reading.
double probe_sequential_rate(const Source& source);

// The time that each small, random read adds when many are queued.
double probe_seek_seconds(const Source& source);

}  // namespace forebay
