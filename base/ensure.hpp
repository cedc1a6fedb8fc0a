#pragma once

#include <stdexcept>
#include <string>

namespace forebay {

// Checks one of our own invariants, in every build; never the user's input. It throws instead of
// aborting, since the process belongs to the user.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) [[unlikely]]
    throw std::logic_error(std::string("a bug in Forebay: it is not true that ") + invariant);
}

}  // namespace forebay
