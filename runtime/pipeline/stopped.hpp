#pragma once

namespace forebay {

// Thrown out of a pipeline thread's wait, to end that thread. Deliberately no std::exception, so
// that handlers for failures let it pass.
struct Stopped {};

}  // namespace forebay
