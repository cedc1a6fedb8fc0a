#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "cache/directory.hpp"

namespace forebay {

// A mapped piece of the tier, which a Medium makes. Thread-safe.
class Region {
 public:
  virtual ~Region() = default;

  // Page-aligned.
  [[nodiscard]] virtual std::span<std::byte> bytes() const = 0;
  // Call it before `range` is first touched, so that no access finds the tier full. Throws Error.
  virtual void back(std::span<const std::byte> range) = 0;
  // Says that whole pages are about to be overwritten, so what they hold need not be fetched.
  virtual void will_overwrite(std::span<const std::byte> /*pages*/) {}
  // On NVRAM, makes the stores to `range` durable. Volatile memory has nothing to do.
  virtual void persist(std::span<const std::byte> /*range*/) {}

  [[nodiscard]] std::uint64_t offset_of(std::span<const std::byte> range) const {
    return static_cast<std::uint64_t>(range.data() - bytes().data());
  }
};

// Preallocates `file`, whose size is a multiple of the page size, and maps it: with MAP_SYNC, if it
// is on DAX. On tmpfs, where preallocating takes a second a gigabyte, back() does that instead,
// while the disk works; likewise if the file `is_allocated_late`. Throws Error.
std::unique_ptr<Region> map_file(const CacheFile& file);

// Whether memkind is built in and installed. It is discontinued, so it is optional.
bool has_memkind();

// Zeroed memory of the nearest NUMA node in KMEM mode. Null without memkind, or without such a
// node. Nothing here keeps it within the node's size.
std::unique_ptr<Region> allocate_by_memkind(std::uint64_t size_bytes);

}  // namespace forebay
