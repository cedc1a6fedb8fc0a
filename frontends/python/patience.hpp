#pragma once

#include <functional>
#include <memory>

#include "base/units.hpp"

// How the module waits: without the GIL, with an ear for Ctrl-C, and never for a thread that a fork
// has left behind. Everything here is called with the GIL held.
namespace forebay::python {

inline constexpr std::chrono::milliseconds kBetweenSignalChecks(20);

// Passes on what `work` throws.
void without_gil(const std::function<void()>& work);

// Calls `has_come(patience)` without the GIL until it is true. Between the calls, runs Python's
// signal handlers and `meanwhile`, and throws what they raise.
void wait_until(
    const std::function<bool(Clock::duration)>& has_come,
    const std::function<void()>& meanwhile = [] {});

// Has a thread of its own do `work`, and waits for that as above. If the wait is interrupted, the
// work goes on, so it must own all that it uses. Threads that it starts take no signals.
// `meanwhile` is called with the GIL, now and then and at the end.
void interruptibly(std::function<void()> work, const std::function<void()>& meanwhile);

// Drops `something` on a thread of its own, and waits for that for two seconds at most.
void dispose_of(std::shared_ptr<void> something) noexcept;

// Changes in the child of each fork.
unsigned fork_count();

}  // namespace forebay::python
