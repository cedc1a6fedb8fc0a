#include "cache/window.hpp"

#include <fmt/core.h>

#include "forebay/error.hpp"

namespace forebay {

Window::Window(std::uint64_t size_bytes)
    : dram_(Mapping::anonymous(size_bytes)),
      bytes_(dram_.bytes()),
      backed_bytes_(size_bytes),
      space_(size_bytes) {}

Window::Window(CacheLease lease, std::unique_ptr<Tier> tier, Notes& notes)
    : lease_(std::move(lease)),
      tier_(std::move(tier)),
      notes_(&notes),
      bytes_(tier_->bytes()),
      backed_bytes_(0),
      space_(bytes_.size()) {}

std::byte* Window::take(std::uint64_t size_bytes) {
  std::optional<std::uint64_t> offset = space_.next_offset(size_bytes);
  if (offset && *offset + size_bytes > backed_bytes_) {
    try {
      tier_->back(bytes_.subspan(*offset, size_bytes));
      backed_bytes_ = *offset + size_bytes;
    } catch (const Error& error) {
      notes_->warn(
          fmt::format("{}; the window is smaller than planned: free some space", error.what()));
      bytes_ = bytes_.first(backed_bytes_);
      space_.shrink_to(backed_bytes_);
    }
  }
  offset = space_.allocate(size_bytes);
  return offset ? bytes_.data() + *offset : nullptr;
}

}  // namespace forebay
