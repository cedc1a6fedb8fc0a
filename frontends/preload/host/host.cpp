#include <fmt/core.h>
#include <pthread.h>

#include <cstdio>
#include <cstdlib>

#include "frontends/preload/host/databases.hpp"
#include "frontends/preload/host/files.hpp"
#include "frontends/preload/host/threads.hpp"

namespace forebay::preload {
namespace {

class Services final : public Host {
 public:
  Services(const Greeting& greeting, const Session& session) : process_(greeting, session) {}

  FileCalls& files() noexcept override { return files_; }
  LmdbCalls& lmdb() noexcept override { return databases_; }
  [[nodiscard]] bool has_view_in(const void* address, std::size_t size) const noexcept override {
    return process_.overlays().has_view_in(address, size);
  }
  void release(const void* address, std::size_t size) noexcept override {
    databases_.release(address, size);
    process_.overlays().release(address, size);
  }

  Process& process() { return process_; }

 private:
  mutable Process process_;
  Files files_{process_};
  Databases databases_{process_};
};

// Never destroyed: the program's threads may go on reading while it exits.
const Session* session = nullptr;
Services* services = nullptr;
bool (*set_exempt)(bool) = nullptr;

// A fork comes from outside any hook.
template <void (Process::*event)()>
void on() {
  const int saved_errno = errno;
  const bool was_exempt = set_exempt(true);
  (services->process().*event)();
  set_exempt(was_exempt);
  errno = saved_errno;
}

Host* start(const Greeting& greeting) {
  session = new Session(Session::join(greeting.started_ns));
  try {
    services = new Services(greeting, *session);
  } catch (const std::exception& error) {
    SessionNotes(*session).warn(
        fmt::format("{}; the program reads the source itself", error.what()));
    return nullptr;
  }
  set_exempt = greeting.set_exempt;
  isolate_new_threads([] { set_exempt(true); });
  if (::pthread_atfork(on<&Process::before_fork>, on<&Process::after_fork_in_parent>,
                       on<&Process::after_fork_in_child>) != 0)
    throw std::bad_alloc();
  std::atexit([] {
    // A signal handler may exit from within a hook, which may hold a lock.
    const bool is_in_hook = set_exempt(true);
    if (!is_in_hook) services->process().before_exit();
    set_exempt(is_in_hook);
  });
  return services;
}

}  // namespace
}  // namespace forebay::preload

forebay::preload::Host* forebay_start_host(const forebay::preload::Greeting* greeting) {
  try {
    if (greeting->version == std::string_view(FOREBAY_VERSION))
      return forebay::preload::start(*greeting);
    throw std::runtime_error("the shim and the engine are of different releases");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "forebay: warning: %s; the program reads the source itself\n",
                 error.what());
    return nullptr;
  }
}
