#include "frontends/preload/host/sweep.hpp"

namespace forebay::preload {

Sweep::Sweep(std::shared_ptr<const ServedDataset> dataset, std::byte* base, std::uint64_t epoch)
    : dataset_(std::move(dataset)),
      base_(base),
      shape_(dataset_->job().order.shape()),
      epoch_(epoch),
      order_(dataset_->job().order.ordering().epoch(epoch)) {}

bool Sweep::can_do(MDB_cursor_op operation) {
  constexpr std::array kMoves{MDB_FIRST, MDB_LAST,       MDB_NEXT,       MDB_NEXT_NODUP,
                              MDB_PREV,  MDB_PREV_NODUP, MDB_GET_CURRENT};
  return std::ranges::count(kMoves, operation) > 0;
}

bool Sweep::move(MDB_cursor_op operation) {
  const std::uint64_t last = shape_.draws - 1;
  if (operation == MDB_FIRST) {
    // Some loaders go back to the start more than once; only a finished sweep makes an epoch.
    if (has_finished_) order_ = dataset_->job().order.ordering().epoch(epoch_ + 1);
    epoch_ = next_epoch();
    has_finished_ = false;
    place_ = 0;
  } else if (operation == MDB_LAST) {
    place_ = last;
  } else if (operation == MDB_NEXT || operation == MDB_NEXT_NODUP) {
    if (place_ == last) return false;
    has_finished_ |= ++place_ == last;
  } else if (operation != MDB_GET_CURRENT) {
    if (place_ == 0) return false;
    --place_;
  }
  order_->draw(place_, {&draw_, 1});
  return true;
}

MDB_val Sweep::view_of(const Index& index) const {
  const Extent extent = index.extent(draw_.id);
  return {extent.size, base_ + extent.offset};
}

BlockServer::Hold Sweep::hold(const std::shared_ptr<ServedDataset>& served) {
  const std::uint64_t draw = epoch_ * shape_.draws + place_;
  if (served != ahead_owner_ || (place_ == 0 && draw < ahead_draw_)) {
    ahead_ = served->server().open_read_ahead();
    ahead_owner_ = served;
    ahead_draw_ = draw;
  }
  // A look back, or at the last record, is no reason to move what is read ahead.
  if (draw_.visit == Draw::kNoVisit || draw < ahead_draw_ ||
      (place_ + 1 == shape_.draws && !has_finished_))
    return served->server().touch(draw_.block);
  ahead_draw_ = draw;
  return served->server().follow(
      *ahead_, {draw, epoch_ * shape_.visits + draw_.visit, shape_.visits}, draw_.block);
}

}  // namespace forebay::preload
