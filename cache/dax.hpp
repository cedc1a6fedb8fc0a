#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "cache/directory.hpp"

struct pmem2_map;

namespace forebay {

// A file on NVRAM, mapped by libpmem2, whose stores are made durable by flushing cache lines.
class DaxMapping {
 public:
  // Throws Error, naming the package, if libpmem2 is missing.
  static void require_library();
  // Whether the file is on a DAX file system, or libpmem2 is told to act as if it were.
  static bool is_offered(const CacheFile& file);
  // Null if it is not. Throws Error.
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
