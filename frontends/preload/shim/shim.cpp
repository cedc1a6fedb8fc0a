#include "frontends/preload/shim/shim.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

#include "frontends/preload/shim/names.hpp"

namespace forebay::preload {
namespace {

Greeting greeting{FOREBAY_VERSION, nullptr, 0, 0,
                  [](bool exempt) { return std::exchange(is_inside, exempt); }};
Path host_path{};

// Runs at load time, because the program may later change its directory or its environment.
__attribute__((constructor)) void start() {
  const char* const data = std::getenv(kDataVariable);
  if (data == nullptr) return;
  const Inside inside;
  const std::span<const char* const> roots = set_roots(data);
  if (roots.empty()) return;

  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  greeting.roots = roots.data();
  greeting.root_count = roots.size();
  greeting.started_ns = now.tv_sec * 1'000'000'000 + now.tv_nsec;
  Dl_info self{};
  if (::dladdr(&greeting, &self) != 0 && ::realpath(self.dli_fname, host_path.data()) != nullptr) {
    char* const name = std::strrchr(host_path.data(), '/') + 1;
    std::snprintf(name, static_cast<std::size_t>(host_path.data() + host_path.size() - name), "%s",
                  kHostFile);
  }
  has_started = true;
}

void load_once() {
  void* const plugin = ::dlopen(host_path.data(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = plugin == nullptr ? nullptr : ::dlsym(plugin, "forebay_start_host");
  if (entry != nullptr) {
    loaded_host = reinterpret_cast<decltype(&forebay_start_host)>(entry)(&greeting);
    return;
  }
  ::dprintf(STDERR_FILENO,
            "forebay: warning: cannot load the engine (%s), so the program reads the source "
            "itself; install Forebay again\n",
            ::dlerror());
}

}  // namespace

Host* load_host() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  ::pthread_once(&once, load_once);
  return loaded_host;
}

}  // namespace forebay::preload
