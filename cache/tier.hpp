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

  // Page-aligned, and backed in full: a store cannot fail for want of space.
  [[nodiscard]] virtual std::span<std::byte> bytes() const = 0;
  // Whether stores reach the medium without the page cache.
  [[nodiscard]] virtual bool is_dax() const = 0;
  // Makes the stores to `range` durable. Throws Error.
  virtual void persist(std::span<const std::byte> range) = 0;
  // Says that all of `range` is about to be read, so that it is not fetched a fault at a time.
  virtual void will_read(std::span<const std::byte> range) = 0;
};

// Maps `file` with libpmem2. Its size is a multiple of the page size. Throws Error.
std::unique_ptr<Tier> map_tier(const CacheFile& file);

}  // namespace forebay
