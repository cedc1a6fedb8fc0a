#pragma once

#include <lmdb.h>

namespace forebay::preload {

// One copy of liblmdb. A process may hold several, and the loader's search for the next definition
// misses those that Python's modules bring.
struct LmdbLibrary {
  // The copy that the code at `caller` would have reached without the shim.
  static const LmdbLibrary& used_by(const void* caller);

  decltype(&mdb_env_open) env_open;
  decltype(&mdb_env_set_mapsize) env_set_mapsize;
  decltype(&mdb_env_get_path) env_get_path;
  decltype(&mdb_env_get_flags) env_get_flags;
  decltype(&mdb_env_info) env_info;
  decltype(&mdb_txn_begin) txn_begin;
  decltype(&mdb_txn_renew) txn_renew;
  decltype(&mdb_txn_env) txn_env;
  decltype(&mdb_get) get;
  decltype(&mdb_cursor_get) cursor_get;
  decltype(&mdb_cursor_renew) cursor_renew;
  decltype(&mdb_cursor_close) cursor_close;
};

}  // namespace forebay::preload
