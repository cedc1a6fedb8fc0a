#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "runtime/order/order.hpp"

namespace forebay {

// How far ahead of the gatherers a paged tier is read. Were it read as far ahead as it could be, a
// cache larger than memory would push out the very pages that are needed next.
class PageAllowance {
 public:
  using Release = std::function<void(const Visit& visit)>;

  // `release` gets each visit that was counted, once it has been gathered.
  PageAllowance(std::uint64_t size_bytes, Release release)
      : size_bytes_(size_bytes), release_(std::move(release)) {}

  // Counts the visit's block, unless there is no room and waiting can make some. Then it returns
  // the gathered mark to wait for.
  std::optional<std::uint64_t> take(const Visit& visit, std::uint64_t bytes,
                                    std::uint64_t gathered) {
    for (; !held_.empty() && held_.front().end_draw <= gathered; held_.pop_front()) {
      held_bytes_ -= held_.front().bytes;
      release_(held_.front());
    }
    if (held_bytes_ + bytes > size_bytes_ && !held_.empty() &&
        held_.front().end_draw <= visit.first_draw) {
      return held_.front().end_draw;
    }
    held_.push_back({visit, bytes});
    held_bytes_ += bytes;
    return std::nullopt;
  }

 private:
  struct Held : Visit {
    std::uint64_t bytes;
  };

  std::uint64_t size_bytes_;
  Release release_;
  std::uint64_t held_bytes_ = 0;
  std::deque<Held> held_;
};

}  // namespace forebay
