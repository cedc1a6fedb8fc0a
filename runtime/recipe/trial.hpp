#pragma once

#include "runtime/recipe/transform.hpp"

// Tries work on a few dozen records, to tell what all of them will take.
namespace forebay {

// The records depend on the index alone. `open` is as Format::open_records(). Throws DataError.
void read_sample(
    const Index& index,
    const std::function<std::unique_ptr<RecordReader>(std::uint64_t buffer_bytes)>& open,
    const std::function<void(Extent extent, Bytes record)>& receive);

// This thread's time on a CPU, which other busy threads do not lengthen.
double thread_seconds();

// The thread_seconds() that a record's pixels take; 0 if it is bad.
double seconds_to_decode(const ImageTransform& images, const Decoder& decoder, StoredRecord record);

}  // namespace forebay
