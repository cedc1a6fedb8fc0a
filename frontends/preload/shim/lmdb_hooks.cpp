// The calls of liblmdb. It finds each record itself, so keys, values, order and errors are its own;
// the host only sees to it that the pages are there. A reordered cursor is the one exception.

#include <fcntl.h>

#include <cstdio>

#include "frontends/preload/shim/descriptors.hpp"
#include "frontends/preload/shim/lmdb_library.hpp"
#include "frontends/preload/shim/names.hpp"

#define CALLERS_LMDB() LmdbLibrary::used_by(__builtin_return_address(0))

using namespace forebay::preload;

namespace {

bool is_named(const char* path, unsigned flags) {
  const Inside inside;
  Path file;
  Path buffer;
  std::snprintf(file.data(), file.size(), (flags & MDB_NOSUBDIR) != 0 ? "%s" : "%s/data.mdb", path);
  return name_as_spelt(AT_FDCWD, file.data(), buffer).has_value();
}

// Makes a real call that maps the data file, and tells the mmap hook which database that is.
template <class Call>
int mapping(MDB_env* environment, const char* path, unsigned flags, Call call) {
  if (path == nullptr || !is_watching()) return call();
  const LmdbOpening opening{environment, flags, is_named(path, flags)};
  lmdb_opening = &opening;
  const int result = call();
  lmdb_opening = nullptr;
  return result;
}

// Makes a real call that takes a snapshot, and checks for new commits before and after it.
template <class Call>
int beginning(const LmdbLibrary& real, MDB_env* environment, Call call) {
  Host* const host = running_host();
  const char* path = nullptr;
  if (host == nullptr || real.env_get_path(environment, &path) != MDB_SUCCESS || path == nullptr)
    return call();
  const auto check = [&] {
    const Inside inside;
    std::array<MDB_envinfo, 2> info{};  // A later release's may be larger.
    real.env_info(environment, info.data());
    host->lmdb().check(environment, info[0].me_last_txnid);
  };
  check();
  const int result = call();
  check();
  return result;
}

void forget(const MDB_cursor* cursor) {
  Host* const host = running_host();
  const Inside inside;
  if (host != nullptr) host->lmdb().forget(cursor);
}

bool is_step(MDB_cursor_op operation) {
  return operation == MDB_NEXT || operation == MDB_NEXT_NODUP;
}

int get_reordered(LmdbCalls& host, const LmdbLibrary& real, MDB_cursor* cursor, MDB_val* key,
                  MDB_val* value, MDB_cursor_op operation) {
  const Inside inside;
  const int stepped = host.step(cursor, key, value, operation);
  if (stepped != LmdbCalls::kDeclined) return stepped;
  // A new cursor's first step starts a sweep too, even one that asks only for keys.
  const bool may_start = operation == MDB_FIRST || is_step(operation);
  MDB_val unasked{};
  MDB_val* const found = value == nullptr && may_start ? &unasked : value;
  const int result = real.cursor_get(cursor, key, found, operation);
  if (result != MDB_SUCCESS) return result;
  if (may_start && host.begin_sweep(cursor, *found))
    return host.step(cursor, key, value, MDB_FIRST);
  if (value != nullptr) host.found(is_step(operation) ? cursor : nullptr, *value);
  return result;
}

}  // namespace

FOREBAY_HOOK int mdb_env_open(MDB_env* environment, const char* path, unsigned flags,
                              mdb_mode_t mode) {
  const LmdbLibrary& real = CALLERS_LMDB();
  return mapping(environment, path, flags,
                 [&] { return real.env_open(environment, path, flags, mode); });
}

FOREBAY_HOOK int mdb_env_set_mapsize(MDB_env* environment, size_t size) {
  const LmdbLibrary& real = CALLERS_LMDB();
  const char* path = nullptr;
  unsigned flags = 0;
  real.env_get_path(environment, &path);
  real.env_get_flags(environment, &flags);
  return mapping(environment, path, flags, [&] { return real.env_set_mapsize(environment, size); });
}

FOREBAY_HOOK int mdb_txn_begin(MDB_env* environment, MDB_txn* parent, unsigned flags,
                               MDB_txn** transaction) {
  const LmdbLibrary& real = CALLERS_LMDB();
  return beginning(real, environment,
                   [&] { return real.txn_begin(environment, parent, flags, transaction); });
}

FOREBAY_HOOK int mdb_txn_renew(MDB_txn* transaction) {
  const LmdbLibrary& real = CALLERS_LMDB();
  return beginning(real, real.txn_env(transaction), [&] { return real.txn_renew(transaction); });
}

FOREBAY_HOOK int mdb_get(MDB_txn* transaction, MDB_dbi database, MDB_val* key, MDB_val* value) {
  const int result = CALLERS_LMDB().get(transaction, database, key, value);
  if (Host* const host = running_host(); host != nullptr && result == MDB_SUCCESS) {
    const Inside inside;
    host->lmdb().found(nullptr, *value);
  }
  return result;
}

FOREBAY_HOOK int mdb_cursor_get(MDB_cursor* cursor, MDB_val* key, MDB_val* value,
                                MDB_cursor_op operation) {
  const LmdbLibrary& real = CALLERS_LMDB();
  Host* const host = running_host();
  if (host != nullptr && host->lmdb().reorders())
    return get_reordered(host->lmdb(), real, cursor, key, value, operation);
  const int result = real.cursor_get(cursor, key, value, operation);
  if (host == nullptr || result != MDB_SUCCESS || value == nullptr) return result;
  const MDB_cursor* const stepper = is_step(operation) ? cursor : nullptr;
  if (!host->lmdb().count_if_in_place(stepper, *value)) {
    const Inside inside;
    host->lmdb().found(stepper, *value);
  }
  return result;
}

FOREBAY_HOOK int mdb_cursor_renew(MDB_txn* transaction, MDB_cursor* cursor) {
  forget(cursor);
  return CALLERS_LMDB().cursor_renew(transaction, cursor);
}

FOREBAY_HOOK void mdb_cursor_close(MDB_cursor* cursor) {
  forget(cursor);
  CALLERS_LMDB().cursor_close(cursor);
}
