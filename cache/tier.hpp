#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "cache/directory.hpp"

namespace forebay {

// A piece of the memory behind the cache. Thread-safe.
class Tier {
 public:
  virtual ~Tier() = default;

  // Page-aligned.
  [[nodiscard]] virtual std::span<std::byte> bytes() const = 0;
  // Due before `range` is first touched; after it, no access fails for want of space. Throws Error.
  virtual void back(std::span<const std::byte> range) = 0;
  // Whether stores reach the medium without the page cache.
  [[nodiscard]] virtual bool is_dax() const = 0;
  // Makes the stores to `range` durable. Throws Error.
  virtual void persist(std::span<const std::byte> range) = 0;
  // Says that all of `range` is about to be read, so that it is not fetched a fault at a time.
  virtual void will_read(std::span<const std::byte> range) = 0;
};

// Preallocates `file`, whose size is a multiple of the page size, and maps it. On
// tmpfs, where that takes a second a gigabyte, back() preallocates instead, while the disk works.
// Throws Error.
std::unique_ptr<Tier> map_tier(const CacheFile& file);

}  // namespace forebay
