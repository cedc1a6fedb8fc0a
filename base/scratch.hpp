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
class Scratch {
 public:
  // Keeps the content, which may move.
  void grow(std::uint64_t size_bytes);
  [[nodiscard]] const Mapping& memory() const { return memory_; }
  [[nodiscard]] Mapping release() && { return std::move(memory_); }

 private:
  UniqueFd file_;
  Mapping memory_;
};

// Scratch memory of a fixed size.
Mapping map_scratch(std::uint64_t size_bytes);

// A sweep over a mapped table calls Mapping::drop_pages() after this many items, so that the
// process stays small.
inline constexpr std::uint64_t kItemsBetweenDrops = std::uint64_t{1} << 18U;

// A growing array in scratch memory.
template <class Item>
class ScratchArray {
  static_assert(std::is_trivially_copyable_v<Item>);

 public:
  void push_back(const Item& item) {
    const std::size_t used_bytes = size_ * sizeof(Item);
    if (used_bytes + sizeof(Item) > scratch_.memory().size()) {
      scratch_.grow(round_up(used_bytes + used_bytes / 2 + sizeof(Item)));
    }
    std::memcpy(scratch_.memory().data() + used_bytes, &item, sizeof(Item));
    if (++size_ % kItemsBetweenDrops == 0) drop_pages();
  }

  void shrink_to(std::size_t size) { size_ = std::min(size_, size); }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<Item> items() const {
    return {reinterpret_cast<Item*>(scratch_.memory().data()), size_};
  }
  void drop_pages() const { scratch_.memory().drop_pages(); }

  // Sorts by `key(item)`. Costs one pass if the items are already sorted.
  template <class Key>
  void sort_by(Key key) {
    const auto less = [&](const Item& a, const Item& b) { return key(a) < key(b); };
    const std::span<Item> all = items();
    if (!std::is_sorted(all.begin(), all.end(), less)) std::sort(all.begin(), all.end(), less);
  }

 private:
  Scratch scratch_;
  std::size_t size_ = 0;
};

}  // namespace forebay
