#include "cache/window.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "forebay/error.hpp"

namespace forebay {

Window::Window(Mapping dram)
    : dram_(std::move(dram)),
      bytes_(dram_.bytes()),
      backed_bytes_(dram_.size()),
      space_(dram_.size()) {}

Window::Window(std::optional<CacheLease> lease, std::unique_ptr<Tier> tier, Notes& notes)
    : lease_(std::move(lease)),
      tier_(std::move(tier)),
      notes_(&notes),
      bytes_(tier_->bytes()),
      backed_bytes_(0),
      space_(bytes_.size()) {}

std::byte* Window::at(std::uint64_t offset, std::uint64_t size_bytes) {
  const std::uint64_t end = offset + size_bytes;
  if (end > bytes_.size()) return nullptr;
  if (end <= backed_bytes_) {
    if (tier_) tier_->will_overwrite(bytes_.subspan(offset, size_bytes));
    return bytes_.data() + offset;
  }
  try {
    tier_->back(bytes_.first(end).subspan(backed_bytes_));
    backed_bytes_ = end;
    return bytes_.data() + offset;
  } catch (const Error& error) {
    notes_->warn(
        fmt::format("{}; the window is smaller than planned: free some space", error.what()));
    bytes_ = bytes_.first(backed_bytes_);
    space_.shrink_to(backed_bytes_);
    return nullptr;
  }
}

void Window::reset(std::uint64_t slot_bytes) {
  space_ = RingAllocator(bytes_.size());
  in_ring_.clear();
  slot_bytes_ = slot_bytes;
  free_slots_.clear();
  for (std::uint64_t slot = slot_bytes > 0 ? bytes_.size() / slot_bytes : 0; slot-- > 0;)
    free_slots_.push_back(slot * slot_bytes);
}

void Window::give_back(const std::byte* data) {
  if (slot_bytes_ > 0) return free_slots_.push_back(data - bytes_.data());
  *std::ranges::find(in_ring_, data) = nullptr;
  for (; !in_ring_.empty() && in_ring_.front() == nullptr; in_ring_.pop_front())
    space_.free_oldest();
}

std::byte* Window::take(std::uint64_t size_bytes) {
  if (slot_bytes_ > 0) {
    if (free_slots_.empty()) return nullptr;
    const std::uint64_t slot = free_slots_.back();
    free_slots_.pop_back();
    return at(slot, slot_bytes_);
  }
  std::optional<std::uint64_t> offset = space_.next_offset(size_bytes);
  // Once shrunk, it may still have room at its start.
  if (offset && at(*offset, size_bytes) == nullptr && !space_.next_offset(size_bytes))
    return nullptr;
  offset = space_.allocate(size_bytes);
  if (!offset) return nullptr;
  in_ring_.push_back(bytes_.data() + *offset);
  return bytes_.data() + *offset;
}

}  // namespace forebay
