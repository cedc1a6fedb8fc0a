#pragma once

#include <dlfcn.h>
#include <lmdb.h>

namespace forebay::preload {

// One copy of liblmdb. A process may hold several, and the loader's search for the next definition
// misses those that Python's modules bring.
struct LmdbLibrary {
  // The copy that the code at `caller` would have reached without the shim.
  static const LmdbLibrary& used_by(const void* caller);

  void* handle;  // For dlsym.
// NOLINTBEGIN(bugprone-macro-parentheses): it declares the name.
#define FOREBAY_LMDB(name)     \
  decltype(&mdb_##name) name = \
      reinterpret_cast<decltype(&mdb_##name)>(::dlsym(handle, "mdb_" #name))
  // NOLINTEND(bugprone-macro-parentheses)
  FOREBAY_LMDB(env_open);
  FOREBAY_LMDB(env_set_mapsize);
  FOREBAY_LMDB(env_get_path);
  FOREBAY_LMDB(env_get_flags);
  FOREBAY_LMDB(env_info);
  FOREBAY_LMDB(txn_begin);
  FOREBAY_LMDB(txn_renew);
  FOREBAY_LMDB(txn_env);
  FOREBAY_LMDB(get);
  FOREBAY_LMDB(cursor_get);
  FOREBAY_LMDB(cursor_renew);
  FOREBAY_LMDB(cursor_close);
#undef FOREBAY_LMDB
};

}  // namespace forebay::preload
