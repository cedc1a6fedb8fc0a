#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "cache/directory.hpp"

struct pmem2_map;

namespace forebay {

// A file on NVRAM, mapped by libpmem2, whose stores are made durable by flushing cache lines.
//
// The library is loaded at the first such file. It brings libcrypto and more with it, and loading
// the system's copies of those into a Python process can break its later imports.
class DaxMapping {
 public:
  // Null if the file is not on a DAX file system. Throws Error.
  static std::unique_ptr<DaxMapping> of(const CacheFile& file);

  explicit DaxMapping(pmem2_map* map) : map_(map) {}
  DaxMapping(const DaxMapping&) = delete;
  DaxMapping& operator=(const DaxMapping&) = delete;
  ~DaxMapping();

  [[nodiscard]] std::span<std::byte> bytes() const;
  void persist(std::span<const std::byte> range) const;

 private:
  pmem2_map* map_;
};

}  // namespace forebay
