#pragma once

#include "frontends/preload/shim/shim.hpp"

// What each of the program's descriptors is, as far as is known. It is only a hint, since
// descriptors also come and go by calls that we never see; and it owns nothing, so fork, vfork and
// exec need no care. The file position stays with the kernel, so lseek needs no hook.
namespace forebay::preload {

// Each returns `fd`, and does nothing if that is negative.
int note_open(int fd, int directory, const char* path, int flags);
int note_copy(int fd, int original);
int note_as(int fd, Token token);

// Whether this process, or one that it was forked from, may have opened the same file for writing.
bool may_be_written(int fd);

// Identifies the file if need be, so the result is never kUnknown.
Token token_of(int fd);

// As FileCalls::read, for any descriptor; but it gives kDeclined for kStale too.
ssize_t read_served(int fd, const iovec* parts, int count, off_t offset);

inline ssize_t read_served(int fd, void* into, std::size_t size, off_t offset) {
  const iovec part{into, size};
  return read_served(fd, &part, 1, offset);
}

// While liblmdb opens or maps a database on this thread, its files are not served as plain files.
struct LmdbOpening {
  MDB_env* environment;
  unsigned flags;
  bool is_named;  // Whether its path, as the program spelt it, is under a named path.
};
inline constinit thread_local const LmdbOpening* lmdb_opening = nullptr;

}  // namespace forebay::preload
