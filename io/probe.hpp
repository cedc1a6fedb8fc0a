#pragma once

#include "io/source.hpp"

// Short measurements of the storage under a source. They throw DataError.
namespace forebay {

// In bytes a second, from a quarter of a second of sequential reading.
double probe_sequential_rate(const Source& source);

// What a small, random read takes.
struct SeekTimes {
  double alone_seconds;
  double queued_seconds;  // What each one adds when many are queued.
  std::uint64_t probed_bytes;
};
SeekTimes probe_seek_times(const Source& source);

}  // namespace forebay
