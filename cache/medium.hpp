#pragma once

#include <limits>
#include <optional>
#include <string>

#include "base/units.hpp"
#include "cache/region.hpp"

namespace forebay {

// The kind of memory behind the cache: DAX, an ordinary file system, a NUMA node, or emulated
// NVRAM. It must outlive its regions. Thread-safe.
class Medium {
 public:
  using Range = std::span<const std::byte>;

  struct Traits {
    std::string kind;         // As `tier` names it.
    std::string description;  // For people.
    std::string remark{};     // What the user of one of its regions should know, if anything.
    // Ends the names of its resident sets, if those cannot serve another medium.
    std::string name_suffix{};
    // Its regions are the cache's files. Otherwise they are private, and end with the process.
    bool is_shared = true;
    bool is_paged = false;  // Its bytes come through the page cache, and may have left it.
    bool is_timed = false;  // Readers must call did_read().
  };

  // What this process has asked of an emulated device, in whole granules.
  struct Traffic {
    std::uint64_t read_bytes = 0;
    std::uint64_t written_bytes = 0;
    double busy_seconds = 0;
    double late_seconds = 0;  // How much longer the host's own loads took than the device's.
  };

  explicit Medium(Traits traits) : traits_(std::move(traits)) {}
  virtual ~Medium() = default;

  [[nodiscard]] const Traits& traits() const { return traits_; }
  // What regions may still take of it, besides any limit of the cache's file system.
  [[nodiscard]] virtual std::uint64_t free_bytes() const {
    return std::numeric_limits<std::uint64_t>::max();
  }
  [[nodiscard]] virtual std::optional<Traffic> traffic() const { return std::nullopt; }

  // Throws Error.
  [[nodiscard]] virtual std::unique_ptr<Region> map(const CacheFile& file) {
    return map_file(file);
  }
  // A zeroed region from the medium's own allocator, for a process that needs no file behind it.
  // Null if there is no such allocator.
  [[nodiscard]] virtual std::unique_ptr<Region> allocate(std::uint64_t /*size_bytes*/) {
    return nullptr;
  }

  // Starts to fetch a range of a paged tier, in large pieces, so that it does not come a fault at a
  // time.
  virtual void will_read(Range range);
  // Says that this thread has loaded `ranges`, having begun at `start`. An emulated medium blocks
  // until its device would have delivered them.
  virtual void did_read(std::span<const Range> /*ranges*/, Clock::time_point /*start*/) {}

  // As did_read(), for stores to `range`. Reads that land in a tier are timed by their queue.
  virtual void did_write(Range /*range*/, Clock::time_point /*start*/) {}

 private:
  Traits traits_;
};

// The medium of the cache directory's own file system. `cache` may be null.
std::unique_ptr<Medium> file_medium(const CacheDirectory* cache);

}  // namespace forebay
