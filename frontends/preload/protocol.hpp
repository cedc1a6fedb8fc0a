#pragma once

#include <lmdb.h>
#include <sys/types.h>
#include <sys/uio.h>

#include <cstddef>
#include <cstdint>

// Between the shim, which every process loads and which needs only libc, and the host: the plug-in
// with the engine in it, loaded at the first use of a dataset. Private to one release.
//
// The shim makes each call with its own hooks turned off for the thread, and keeps errno.
namespace forebay::preload {

inline constexpr const char* kDataVariable = "FOREBAY_DATA";
inline constexpr const char* kHostFile =
    "forebay/libforebay_host.so";  // From the shim's directory.

// A file under one of the named paths.
struct Name {
  std::size_t root;
  const char* rest;  // Relative to it; empty for the root itself.
};

// The host's name for a file that it serves. It may go stale, so the host checks it at each use.
using Token = std::uint64_t;
inline constexpr Token kUnknown = 0;
inline constexpr Token kForeign = 1;

// An mmap that has succeeded.
struct MapCall {
  void* address;
  std::size_t size;
  int protection;
  int flags;
  int fd;
  off_t offset;
};

class FileCalls {
 public:
  // Nothing was consumed: make the real call.
  static constexpr ssize_t kDeclined = -1;
  static constexpr ssize_t kStale = -2;
  static constexpr off_t kAtPosition = -1;

  // `fd` is a regular file, open for reading only. Returns kForeign if it is not served.
  virtual Token identify(const Name& name, int fd) noexcept = 0;
  // As preadv2. It may set `pass`: the reader's next bytes, up to that many, would be left to the
  // source, so they need only be counted.
  virtual ssize_t read(Token token, int fd, const iovec* parts, int count, off_t offset,
                       std::uint32_t& pass) noexcept = 0;
  // Takes no lock.
  virtual void count_passed(std::size_t size) noexcept = 0;
  // The mapping is read-only, or private.
  virtual void mapped(Token token, const MapCall& call) noexcept = 0;
  virtual void opened_for_writing(int fd) noexcept = 0;

 protected:
  ~FileCalls() = default;
};

class LmdbCalls {
 public:
  static constexpr int kDeclined = -1;

  // After liblmdb has mapped a data file. `flags` are the environment's.
  virtual void mapped(MDB_env* environment, unsigned flags, void* address, std::size_t size,
                      int fd) noexcept = 0;
  // Both before and after a transaction begins, with the number of the latest commit.
  virtual void check(MDB_env* environment, std::uint64_t last_commit) noexcept = 0;
  // After a real call has found a value; `cursor` is set if that was a step to the next.
  // count_if_in_place() takes no lock. If it returns false, call found().
  virtual bool count_if_in_place(const MDB_cursor* cursor, const MDB_val& value) noexcept = 0;
  virtual void found(const MDB_cursor* cursor, const MDB_val& value) noexcept = 0;

  [[nodiscard]] virtual bool reorders() const noexcept = 0;
  // Takes over a cursor, if its real value is the first of the database to reorder.
  virtual bool begin_sweep(const MDB_cursor* cursor, const MDB_val& value) noexcept = 0;
  // As mdb_cursor_get, for a cursor that it has taken over.
  virtual int step(const MDB_cursor* cursor, MDB_val* key, MDB_val* value,
                   MDB_cursor_op operation) noexcept = 0;
  virtual void forget(const MDB_cursor* cursor) noexcept = 0;

 protected:
  ~LmdbCalls() = default;
};

class Host {
 public:
  [[nodiscard]] virtual FileCalls& files() noexcept = 0;
  [[nodiscard]] virtual LmdbCalls& lmdb() noexcept = 0;
  // Takes no lock.
  [[nodiscard]] virtual bool has_view_in(const void* address, std::size_t size) const noexcept = 0;
  // Before the program changes its mappings there.
  virtual void release(const void* address, std::size_t size) noexcept = 0;

 protected:
  ~Host() = default;
};

struct Greeting {
  const char* version;
  const char* const* roots;  // Canonical, where they exist.
  std::size_t root_count;
  std::int64_t started_ns;
  bool (*set_exempt)(bool);  // Whether this thread's calls pass through. Returns the old value.
};

}  // namespace forebay::preload

// Null, after a warning, if it cannot serve.
extern "C" __attribute__((visibility("default"))) forebay::preload::Host* forebay_start_host(
    const forebay::preload::Greeting* greeting);
