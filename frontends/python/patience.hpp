#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "base/notes.hpp"
#include "base/units.hpp"

// How the module waits: without the GIL, with an ear for Ctrl-C, and never for a thread that a fork
// has left behind. Everything here is called with the GIL held.
namespace forebay::python {

inline constexpr std::chrono::milliseconds kBetweenSignalChecks(20);

// Passes on what `work` throws.
void without_gil(const std::function<void()>& work);

// Calls `has_come(patience)` without the GIL until it is true. Between the calls, runs Python's
// signal handlers, and throws what they raise.
void wait_until(const std::function<bool(Clock::duration)>& has_come);

// Has a thread of its own do `work`, and waits for that as above. If the wait is interrupted, the
// work goes on, so it must own all that it uses. Threads that it starts take no signals.
void interruptibly(std::function<void()> work);

// Likewise, for letting go of something: it gives up waiting after two seconds, and never throws.
void dispose_of(std::shared_ptr<void> something) noexcept;

// Changes in the child of each fork.
unsigned fork_count();

// Notes that end a long task at its next report of progress, once nobody waits for it.
class CancellingNotes final : public Notes {
 public:
  struct Cancelled {};  // No std::exception, which the engine might take for a fault to go around.

  void cancel() { is_cancelled_ = true; }
  void progress(std::string_view /*task*/, std::uint64_t /*done*/,
                std::uint64_t /*total*/) override {
    if (is_cancelled_ && std::uncaught_exceptions() == 0) throw Cancelled{};
  }

 private:
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace forebay::python
