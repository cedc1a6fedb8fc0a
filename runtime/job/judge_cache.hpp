#pragma once

#include "formats/format.hpp"
#include "runtime/job/platform.hpp"

namespace forebay {

// Under `auto`, the default cache gets blocks only if it is faster than the dataset's own storage.
// Where only that can tell, it measures both, in about half a second.
CacheVerdict judge_cache(const Context& context, const Format& format);

}  // namespace forebay
