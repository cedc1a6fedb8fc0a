#include "frontends/preload/shim/lmdb_library.hpp"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <optional>
#include <span>

#include "frontends/preload/shim/shim.hpp"

namespace forebay::preload {
namespace {

constexpr const char* kTelltale = "mdb_cursor_get";

// The program, or a library in it.
struct Module {
  const char* path = nullptr;
  std::size_t number = 0;  // In the order of loading.
  std::uintptr_t start = UINTPTR_MAX;
  std::uintptr_t end = 0;

  [[nodiscard]] bool holds(const void* address) const {
    const auto place = reinterpret_cast<std::uintptr_t>(address);
    return start <= place && place < end;
  }
};

template <class Condition>
std::optional<Module> find_module(Condition condition) {
  struct Search {
    Condition condition;
    Module module;
    std::size_t seen;
  } search{condition, {}, 0};
  const auto visit = [](dl_phdr_info* info, std::size_t /*size*/, void* data) -> int {
    Search& state = *static_cast<Search*>(data);
    state.module = {info->dlpi_name, state.seen++};
    for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD) continue;
      state.module.start = std::min(state.module.start, info->dlpi_addr + segment.p_vaddr);
      state.module.end =
          std::max(state.module.end, info->dlpi_addr + segment.p_vaddr + segment.p_memsz);
    }
    return state.condition(state.module);
  };
  return ::dl_iterate_phdr(visit, &search) != 0 ? std::optional(search.module) : std::nullopt;
}

std::optional<Module> module_holding(const void* address) {
  return find_module([=](const Module& module) { return module.holds(address); });
}

// A handle that finds the copy which is in `module` or among its dependencies; or null.
void* own_copy_of(const Module& module) {
  if (*module.path == '\0' || module.holds(&has_started)) return nullptr;
  void* const handle = ::dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr || ::dlsym(handle, kTelltale) != nullptr) return handle;
  ::dlclose(handle);
  return nullptr;
}

// As the loader would have bound the caller: to a global copy that was there first, or to its own.
void* copy_for(const Module& caller) {
  void* const own = caller.path != nullptr ? own_copy_of(caller) : nullptr;
  const std::optional<Module> global = module_holding(::dlsym(RTLD_NEXT, kTelltale));
  if (global && (own == nullptr || global->number < caller.number)) return RTLD_NEXT;
  if (own != nullptr) return own;
  // A tail call hides the true caller.
  for (std::size_t number = 0;; ++number) {
    const auto module = find_module([=](const Module& other) { return other.number == number; });
    if (!module) break;
    if (void* const handle = own_copy_of(*module)) return handle;
  }
  ::dprintf(STDERR_FILENO,
            "forebay: the program calls LMDB, but has not loaded it; link it with -llmdb\n");
  std::abort();
}

// A list that only grows, so it is read without a lock.
struct Caller {
  Module module;
  LmdbLibrary library;
  const Caller* next;
};
std::atomic<const Caller*> callers;

}  // namespace

const LmdbLibrary& LmdbLibrary::used_by(const void* caller) {
  for (const Caller* known = callers.load(std::memory_order_acquire); known != nullptr;
       known = known->next) {
    if (known->module.holds(caller)) return known->library;
  }
  const Inside inside;
  const auto place = reinterpret_cast<std::uintptr_t>(caller);
  const Module module = module_holding(caller).value_or(Module{nullptr, 0, place, place + 1});
  void* const memory = std::malloc(sizeof(Caller));
  if (memory == nullptr) std::abort();  // There is no real function to fall back on.
  auto* const added = new (memory) Caller{module, LmdbLibrary{copy_for(module)}, callers};
  while (!callers.compare_exchange_weak(added->next, added)) {
  }
  return added->library;
}

}  // namespace forebay::preload
