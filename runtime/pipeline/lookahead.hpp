#pragma once

#include <vector>

#include "base/prefetch.hpp"
#include "runtime/order/schedule.hpp"
#include "runtime/pipeline/watermarks.hpp"

namespace forebay {

// One gatherer's coming records: which they are, and where. It looks past the batch in hand, so
// that small batches share the cost of drawing, and each finds its records on their way from
// memory.
class Lookahead {
 public:
  struct LocatedRecord {
    Extent extent;
    const std::byte* data;  // Once it is located; null if its block has no place.
    bool in_tier;
  };

  Lookahead(const Index& index, const BlockLayout& layout, Schedule& schedule, Watermarks& marks);

  // Takes a batch in hand. It and those after it, up to `end_batch`, must be this gatherer's.
  void begin(std::uint64_t batch, std::uint64_t end_batch);
  // Locates every record that is ready, and returns how many of the batch's records are located.
  std::size_t locate();

  // These are of the batch in hand.
  [[nodiscard]] std::span<const LocatedRecord> records() const {
    return {&records_[first_], count_};
  }
  [[nodiscard]] RecordId id(std::size_t index) const { return draws_[first_ + index].id; }
  // Due before a located record is read. Starts to load those that come a while after it.
  void prefetch_past(std::size_t index) {
    const std::size_t end = std::min(located_, first_ + index + distance_);
    for (; prefetched_ < end; ++prefetched_) {
      const LocatedRecord& record = records_[prefetched_];
      if (record.data != nullptr) prefetch({record.data, record.extent.size});
    }
  }

 private:
  void draw_from(std::uint64_t batch, std::uint64_t end_batch);

  const Index& index_;
  const BlockLayout& layout_;
  const EpochShape& shape_;
  Schedule::Cursor orders_;
  Watermarks& marks_;
  std::size_t distance_;         // In records.
  std::uint64_t looked_up_ = 0;  // In the index, since its pages were last dropped.

  // Consecutive batches of one epoch.
  std::uint64_t first_batch_ = 0;
  std::uint64_t end_batch_ = 0;
  std::vector<Draw> draws_;
  std::vector<LocatedRecord> records_;
  // Indexes into `draws_` and `records_`.
  std::size_t first_ = 0;
  std::size_t count_ = 0;
  std::size_t prefetched_ = 0;
  std::size_t located_ = 0;
};

}  // namespace forebay
