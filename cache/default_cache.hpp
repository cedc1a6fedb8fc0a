#pragma once

#include <filesystem>

#include "cache/directory.hpp"

namespace forebay {

// Where the cache is if the user names none: in their cache home, unless that is on a network or
// on FUSE and this machine has a disk for temporary files.
struct DefaultCache {
  // Creates nothing. Throws Error if the user has no home.
  static DefaultCache find();

  std::filesystem::path root;
  bool is_moved = false;  // Out of the cache home.
};

// Whether `path`, or the nearest folder above it that exists, is on a network or on FUSE.
bool is_on_share(std::filesystem::path path);

// In bytes a second, from writing 32 MiB through to the cache's disk. Throws Error.
double probe_write_rate(const CacheDirectory& cache);

}  // namespace forebay
