#include "cache/window.hpp"

#include <fmt/core.h>

#include "forebay/error.hpp"

namespace forebay {

Window::Window(Mapping dram) : dram_(std::move(dram)) {}

Window::Window(std::optional<CacheLease> lease, std::unique_ptr<Region> region, Notes& notes)
    : lease_(std::move(lease)), region_(std::move(region)), notes_(&notes) {}

std::byte* Window::allocate(std::uint64_t size_bytes) {
  const std::optional<std::uint64_t> offset = space_.allocate(size_bytes);
  if (!offset) return nullptr;
  const std::uint64_t end = *offset + size_bytes;
  if (end <= backed_bytes_) {
    if (region_) region_->will_overwrite(bytes_.subspan(*offset, size_bytes));
    return bytes_.data() + *offset;
  }
  try {
    region_->back(bytes_.first(end).subspan(backed_bytes_));
    backed_bytes_ = end;
    return bytes_.data() + *offset;
  } catch (const Error& error) {
    notes_->warn(
        fmt::format("{}; the window is smaller than planned: free some space", error.what()));
  }
  bytes_ = bytes_.first(backed_bytes_);
  space_.free(*offset);
  space_.shrink_to(backed_bytes_);
  const std::optional<std::uint64_t> lower = space_.allocate(size_bytes);
  return lower ? bytes_.data() + *lower : nullptr;
}

}  // namespace forebay
