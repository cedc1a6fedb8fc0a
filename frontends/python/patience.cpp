#include "frontends/python/patience.hpp"

#include <nanobind/nanobind.h>

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>

#include "base/aside.hpp"

namespace forebay::python {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestDisposal = 2s;

}  // namespace

void without_gil(const std::function<void()>& work) {
  PyThreadState* const state = PyEval_SaveThread();
  std::exception_ptr error;
  try {
    work();
  } catch (...) {
    error = std::current_exception();
  }
  try {
    PyEval_RestoreThread(state);
  } catch (abi::__forced_unwind&) {
    // Python is exiting, and would end this daemon thread by unwinding it without the GIL.
    while (true) ::pause();
  }
  if (error) std::rethrow_exception(error);
}

void wait_until(const std::function<bool(Clock::duration)>& has_come,
                const std::function<void()>& meanwhile) {
  for (bool is_there = false; !is_there;) {
    without_gil([&] { is_there = has_come(kBetweenSignalChecks); });
    if (!is_there && PyErr_CheckSignals() != 0) throw nanobind::python_error();
    meanwhile();
  }
}

void interruptibly(std::function<void()> work, const std::function<void()>& meanwhile) {
  std::future<void> done = run_detached(std::move(work));
  wait_until(
      [&](Clock::duration patience) {
        return done.wait_for(patience) == std::future_status::ready;
      },
      meanwhile);
  done.get();
}

void dispose_of(std::shared_ptr<void> something) noexcept {
  try {
    const std::future<void> done = run_detached([kept = std::move(something)] {});
    without_gil([&] { done.wait_for(kLongestDisposal); });
  } catch (const std::exception&) {
    return;  // No thread could be started, so `something` was destroyed on this one.
  }
}

unsigned fork_count() {
  static std::atomic<unsigned> forks = 0;
  [[maybe_unused]] static const int registered =
      ::pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

}  // namespace forebay::python
