#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <type_traits>

#include "base/posix.hpp"
#include "base/units.hpp"

namespace forebay {

// Zeroed memory for work that grows with the dataset. Past a few MiB it is an unnamed file in
// $TMPDIR or /var/tmp, which the kernel can page out, so it costs no budget. Throws Error.
Mapping map_scratch(std::uint64_t size_bytes);

// A growing array in scratch memory.
template <class Item>
class ScratchArray {
  static_assert(std::is_trivially_copyable_v<Item>);

 public:
  void push_back(const Item& item) {
    const std::size_t used_bytes = size_ * sizeof(Item);
    if (used_bytes + sizeof(Item) > memory_.size()) {
      Mapping larger = map_scratch(std::max(kPageBytes, 2 * memory_.size()));
      std::copy_n(memory_.data(), used_bytes, larger.data());
      memory_ = std::move(larger);
    }
    std::memcpy(memory_.data() + used_bytes, &item, sizeof(Item));
    ++size_;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<Item> items() const {
    return {reinterpret_cast<Item*>(memory_.data()), size_};
  }

  // By `key(item)`. Costs one pass if they are in order already.
  template <class Key>
  void sort_by(Key key) {
    const auto less = [&](const Item& a, const Item& b) { return key(a) < key(b); };
    const std::span<Item> all = items();
    if (!std::is_sorted(all.begin(), all.end(), less)) std::sort(all.begin(), all.end(), less);
  }

 private:
  Mapping memory_;
  std::size_t size_ = 0;
};

}  // namespace forebay
