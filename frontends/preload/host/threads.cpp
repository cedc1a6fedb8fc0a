#include "frontends/preload/host/threads.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <future>

extern "C" decltype(pthread_create) __real_pthread_create;

namespace forebay::preload {
namespace {

constexpr unsigned kCloseRangeUnshare = 2;
constexpr long kCloseRange = 436;  // SYS_close_range, which older headers lack.

void (*prepare_thread)() = nullptr;
constinit thread_local bool is_ours = false;

// Keeps standard error alone. A copy of any other would hold a pipe open that the program has
// closed.
bool leave_programs_descriptors() {
  if (::syscall(kCloseRange, STDERR_FILENO + 1, ~0U, kCloseRangeUnshare) != 0) {
    // Before Linux 5.9.
    if (::unshare(CLONE_FILES) != 0) return false;
    for (long fd = std::min(::sysconf(_SC_OPEN_MAX), 1L << 20U); fd > STDERR_FILENO; --fd)
      ::close(static_cast<int>(fd));
  }
  ::close(STDIN_FILENO);
  ::close(STDOUT_FILENO);
  // So that no file of the cache takes a number that warnings are written to.
  for (int fd = 0; fd >= 0 && fd < STDERR_FILENO;) fd = ::open("/dev/null", O_RDWR);
  return true;
}

struct Launch {
  void* (*body)(void*);
  void* argument;
  bool from_program;
  std::promise<bool> is_isolated{};
};

void* run(void* data) {
  Launch launch = std::move(*static_cast<Launch*>(data));
  is_ours = true;
  prepare_thread();
  const bool is_isolated = !launch.from_program || leave_programs_descriptors();
  launch.is_isolated.set_value(is_isolated);
  return is_isolated ? launch.body(launch.argument) : nullptr;
}

}  // namespace

void isolate_new_threads(void (*prepare)()) { prepare_thread = prepare; }

extern "C" int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                     void* (*body)(void*), void* argument) {
  Launch launch{body, argument, !is_ours};
  std::future<bool> is_isolated = launch.is_isolated.get_future();
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const int error = __real_pthread_create(thread, attributes, run, &launch);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0 || is_isolated.get()) return error;
  ::pthread_join(*thread, nullptr);
  return ENOSYS;
}

}  // namespace forebay::preload
