// The calls on mappings.

#include <sys/mman.h>

#include <cstdarg>

#include "frontends/preload/shim/descriptors.hpp"
#include "frontends/preload/shim/names.hpp"

using namespace forebay::preload;

namespace {

constexpr int kDontUnmap = 4;  // MREMAP_DONTUNMAP, which older headers lack.

// The program is about to change what is mapped there, and must find it as it made it.
void give_back(const void* address, size_t size) {
  Host* const host = running_host();
  if (host == nullptr || !host->has_view_in(address, size)) return;
  const Inside inside;
  host->release(address, size);
}

[[gnu::noinline]] void note_database(const LmdbOpening& opening, void* address, size_t size,
                                     int fd) {
  const Inside inside;
  Path buffer;
  Host* const host = opening.is_named || name_as_opened(fd, buffer) ? load_host() : nullptr;
  if (host != nullptr) host->lmdb().mapped(opening.environment, opening.flags, address, size, fd);
}

}  // namespace

FOREBAY_HOOK void* mmap(void* wanted, size_t size, int protection, int flags, int fd,
                        off_t offset) noexcept {
  if ((flags & MAP_FIXED) != 0) give_back(wanted, size);
  void* const address = FOREBAY_REAL(mmap)(wanted, size, protection, flags, fd, offset);
  const bool is_private_copy = protection == (PROT_READ | PROT_WRITE) && (flags & MAP_SHARED) == 0;
  if (address == MAP_FAILED || (flags & MAP_ANONYMOUS) != 0 ||
      (protection != PROT_READ && !is_private_copy) || !is_watching())
    return address;

  if (lmdb_opening != nullptr) {
    if (!is_private_copy) note_database(*lmdb_opening, address, size, fd);
  } else if (const Token token = token_of(fd); token != kForeign) {
    Host* const host = running_host();
    const Inside inside;
    if (!may_be_written(fd))
      host->files().mapped(token, {address, size, protection, flags, fd, offset});
  }
  return address;
}
FOREBAY_ALIAS(mmap64, mmap);

FOREBAY_HOOK int munmap(void* address, size_t size) noexcept {
  give_back(address, size);
  return FOREBAY_REAL(munmap)(address, size);
}

FOREBAY_HOOK int mprotect(void* address, size_t size, int protection) noexcept {
  give_back(address, size);
  return FOREBAY_REAL(mprotect)(address, size, protection);
}

FOREBAY_HOOK void* mremap(void* address, size_t size, size_t new_size, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* const target = (flags & (MREMAP_FIXED | kDontUnmap)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  give_back(address, size > 0 ? size : new_size);
  if ((flags & MREMAP_FIXED) != 0) give_back(target, new_size);
  return FOREBAY_REAL(mremap)(address, size, new_size, flags, target);
}
