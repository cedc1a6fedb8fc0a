// The calls on descriptors.

#include <fcntl.h>
#include <unistd.h>

#include <cstdarg>

#include "frontends/preload/shim/descriptors.hpp"

using namespace forebay::preload;

namespace {

mode_t mode_of(int flags, va_list rest) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

// The real call refuses a negative offset.
ssize_t read_served_at(int fd, const iovec* parts, int count, off_t offset) {
  return offset < 0 ? FileCalls::kDeclined : read_served(fd, parts, count, offset);
}

}  // namespace

FOREBAY_HOOK int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = mode_of(flags, rest);
  va_end(rest);
  return note_open(FOREBAY_REAL(open)(path, flags, mode), AT_FDCWD, path, flags);
}
FOREBAY_ALIAS(open64, open);

FOREBAY_HOOK int openat(int directory, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = mode_of(flags, rest);
  va_end(rest);
  return note_open(FOREBAY_REAL(openat)(directory, path, flags, mode), directory, path, flags);
}
FOREBAY_ALIAS(openat64, openat);

FOREBAY_HOOK int __open_2(const char* path, int flags) {
  return note_open(FOREBAY_REAL(__open_2)(path, flags), AT_FDCWD, path, flags);
}
FOREBAY_ALIAS(__open64_2, __open_2);

FOREBAY_HOOK int __openat_2(int directory, const char* path, int flags) {
  return note_open(FOREBAY_REAL(__openat_2)(directory, path, flags), directory, path, flags);
}
FOREBAY_ALIAS(__openat64_2, __openat_2);

FOREBAY_HOOK int close(int fd) { return FOREBAY_REAL(close)(note_as(fd, kUnknown)); }

FOREBAY_HOOK int dup(int fd) noexcept { return note_copy(FOREBAY_REAL(dup)(fd), fd); }

FOREBAY_HOOK int dup2(int fd, int copy) noexcept {
  return note_copy(FOREBAY_REAL(dup2)(fd, copy), fd);
}

FOREBAY_HOOK int dup3(int fd, int copy, int flags) noexcept {
  return note_copy(FOREBAY_REAL(dup3)(fd, copy, flags), fd);
}

FOREBAY_HOOK int fcntl(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* const argument = va_arg(rest, void*);  // As the C library takes it, whatever it is.
  va_end(rest);
  const int result = FOREBAY_REAL(fcntl)(fd, command, argument);
  return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? note_copy(result, fd) : result;
}
FOREBAY_ALIAS(fcntl64, fcntl);

FOREBAY_HOOK ssize_t read(int fd, void* into, size_t size) {
  const ssize_t served = read_served(fd, into, size, FileCalls::kAtPosition);
  return served >= 0 ? served : FOREBAY_REAL(read)(fd, into, size);
}

FOREBAY_HOOK ssize_t __read_chk(int fd, void* into, size_t size, size_t room) {
  const ssize_t served = size <= room ? read_served(fd, into, size, FileCalls::kAtPosition) : -1;
  return served >= 0 ? served : FOREBAY_REAL(__read_chk)(fd, into, size, room);
}

FOREBAY_HOOK ssize_t pread(int fd, void* into, size_t size, off_t offset) {
  const iovec part{into, size};
  const ssize_t served = read_served_at(fd, &part, 1, offset);
  return served >= 0 ? served : FOREBAY_REAL(pread)(fd, into, size, offset);
}
FOREBAY_ALIAS(pread64, pread);

FOREBAY_HOOK ssize_t __pread_chk(int fd, void* into, size_t size, off_t offset, size_t room) {
  const iovec part{into, size};
  const ssize_t served = size <= room ? read_served_at(fd, &part, 1, offset) : -1;
  return served >= 0 ? served : FOREBAY_REAL(__pread_chk)(fd, into, size, offset, room);
}
FOREBAY_ALIAS(__pread64_chk, __pread_chk);

FOREBAY_HOOK ssize_t readv(int fd, const iovec* parts, int count) {
  const ssize_t served = read_served(fd, parts, count, FileCalls::kAtPosition);
  return served >= 0 ? served : FOREBAY_REAL(readv)(fd, parts, count);
}

FOREBAY_HOOK ssize_t preadv(int fd, const iovec* parts, int count, off_t offset) {
  const ssize_t served = read_served_at(fd, parts, count, offset);
  return served >= 0 ? served : FOREBAY_REAL(preadv)(fd, parts, count, offset);
}
FOREBAY_ALIAS(preadv64, preadv);

FOREBAY_HOOK ssize_t preadv2(int fd, const iovec* parts, int count, off_t offset, int flags) {
  const bool is_plain = flags == 0 && offset >= FileCalls::kAtPosition;
  const ssize_t served = is_plain ? read_served(fd, parts, count, offset) : -1;
  return served >= 0 ? served : FOREBAY_REAL(preadv2)(fd, parts, count, offset, flags);
}
FOREBAY_ALIAS(preadv64v2, preadv2);
