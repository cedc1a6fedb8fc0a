#include "runtime/pipeline/lookahead.hpp"

namespace forebay {
namespace {

constexpr std::uint64_t kBytesInFlight = 6 * kKiB;
constexpr std::uint64_t kDrawsAtOnce = 512;

}  // namespace

Lookahead::Lookahead(const Index& index, const BlockLayout& layout, Schedule& schedule,
                     Watermarks& marks)
    : index_(index),
      layout_(layout),
      shape_(schedule.shape()),
      orders_(schedule),
      marks_(marks),
      distance_(kBytesInFlight / std::clamp(index.stored_bytes() / index.records(),
                                            2 * kCacheLineBytes, kPrefetchBytes)) {}

void Lookahead::begin(std::uint64_t batch, std::uint64_t end_batch) {
  if (batch >= end_batch_) draw_from(batch, end_batch);
  first_ = (batch - first_batch_) * shape_.batch_size;
  count_ = std::min(shape_.batch_size, draws_.size() - first_);
  // Earlier batches may have failed part of the way through, and their blocks may be gone.
  located_ = std::max(located_, first_);
  prefetched_ = std::max(prefetched_, first_);
}

void Lookahead::draw_from(std::uint64_t batch, std::uint64_t end_batch) {
  const std::uint64_t in_epoch = batch % shape_.batches;
  const std::uint64_t batches = std::min(
      {end_batch - batch, shape_.batches - in_epoch, divide_up(kDrawsAtOnce, shape_.batch_size)});
  const std::uint64_t first_draw = in_epoch * shape_.batch_size;
  draws_.resize(std::min(batches * shape_.batch_size, shape_.draws - first_draw));
  records_.resize(draws_.size());
  orders_.order(batch / shape_.batches).draw(first_draw, draws_);
  for (std::size_t i = 0; i < draws_.size(); ++i) records_[i].extent = index_.extent(draws_[i].id);
  first_batch_ = batch;
  end_batch_ = batch + batches;
  prefetched_ = located_ = 0;

  // Otherwise every page of a large index would stay mapped in this process.
  if ((looked_up_ += draws_.size()) >= 4 * kItemsBetweenDrops) {
    index_.drop_pages();
    looked_up_ = 0;
  }
}

std::size_t Lookahead::locate() {
  if (located_ >= first_ + count_) return count_;
  const std::uint64_t first_visit = first_batch_ / shape_.batches * shape_.visits;
  const std::size_t end =
      std::min(draws_.size(), left_after(marks_.ready(), shape_.first_draw_of(first_batch_)));
  for (std::size_t i = located_; i < end; ++i) {
    const Draw& draw = draws_[i];
    const BlockAddress block = draw.visit == Draw::kNoVisit
                                   ? marks_.staying_address(draw.block)
                                   : marks_.address(first_visit + draw.visit);
    LocatedRecord& record = records_[i];
    record.in_tier = block.in_tier;
    record.data = nullptr;
    if (block.data == nullptr) continue;
    const Bytes bytes = layout_.find_record(draw.block, block.data, draw.id, record.extent);
    record.data = bytes.data();
    record.extent.size = bytes.size();
  }
  located_ = end;
  return std::min(count_, left_after(located_, first_));
}

}  // namespace forebay
