#include "runtime/serve/read_ahead.hpp"

namespace forebay {
namespace {

// A reader that has stood still for this long gives way to any that moves.
constexpr double kIdleSeconds = 2;
// One that has stood still for this many moves of others gives way to one that waits.
constexpr std::uint64_t kIdleMoves = 64;

}  // namespace

std::vector<BlockId> ReadAhead::take_imminent_blocks(bool with_next) {
  std::vector<BlockId> blocks;
  if (place_.visit < first_visit_ || !has_reached(place_.visit)) return blocks;
  const std::uint64_t horizon = visits_[place_.visit - first_visit_].end_draw + (with_next ? 1 : 0);
  std::uint64_t& next = first_not_imminent_ = std::max(first_not_imminent_, first_visit_);
  for (; has_reached(next) && visits_[next - first_visit_].first_draw < horizon; ++next)
    blocks.push_back(visits_[next - first_visit_].block);
  return blocks;
}

std::shared_ptr<ReadAhead> ReadAheads::open() {
  return read_aheads_.emplace_back(std::make_shared<ReadAhead>(schedule_));
}

bool ReadAheads::move(ReadAhead& ahead, const ReaderPlace& place) {
  const ReaderPlace before = std::exchange(ahead.place_, place);
  ahead.place_.visit = std::max(before.visit, place.visit);
  ahead.moved_at_ = Clock::now();
  ahead.last_move_ = ++moves_;
  if (place.visit < ahead.wakes_at_visit_) return false;
  // A reader that now waits has a better claim than it had.
  if (ahead.place_.visit != before.visit) ahead.lacks_room_ = false;
  bool changed = std::exchange(ahead.is_dormant_, false) || ahead.place_.visit != before.visit ||
                 place.reach != before.reach || place.end_draw != before.end_draw;

  for (; !ahead.visits_.empty() && ahead.visits_.front().end_draw + policy_.linger <= place.draw;
       ++ahead.first_visit_) {
    changed |= unpin(ahead.visits_.front().block);
    ahead.visits_.pop_front();
  }
  if (ahead.next_.end_draw <= place.draw) {
    // The reader has overtaken its read-ahead: start again from the oldest visit that it is in.
    clear(ahead);
    const std::uint64_t passed = ahead.first_visit_;
    std::uint64_t& first = ahead.first_visit_ = place.visit;
    while (first > passed && ahead.orders_.visit(first - 1).end_draw > place.draw) --first;
    ahead.next_ = ahead.orders_.visit(first);
    ahead.lacks_room_ = false;
    changed = true;
  }
  return changed;
}

bool ReadAheads::unpin(BlockId block) {
  if (!pins_.unpin(block)) return false;
  for (const auto& ahead : read_aheads_) ahead->lacks_room_ = false;
  return true;
}

std::shared_ptr<ReadAhead> ReadAheads::neediest() {
  for (const auto& ahead : read_aheads_) {
    if (ahead.use_count() == 1) clear(*ahead);
  }
  std::erase_if(read_aheads_,
                [](const auto& ahead) { return ahead.use_count() == 1 && ahead->visits_.empty(); });

  std::shared_ptr<ReadAhead> neediest;
  for (const auto& ahead : read_aheads_) {
    const auto reach =
        static_cast<std::int64_t>(std::min(ahead->place_.reach, schedule_.shape().visits));
    if (ahead->is_stuck() || ahead->lead() >= reach) continue;
    if (!neediest || ahead->lead() < neediest->lead()) neediest = ahead;
  }
  return neediest;
}

void ReadAheads::extend(ReadAhead& ahead) {
  pins_.pin(ahead.next_.block);
  ahead.visits_.push_back(ahead.next_);
  ahead.next_ = ahead.orders_.visit(ahead.next_visit());
}

void ReadAheads::drop_latest(ReadAhead& ahead) {
  ahead.next_ = ahead.visits_.back();
  ahead.visits_.pop_back();
  unpin(ahead.next_.block);
}

void ReadAheads::clear(ReadAhead& ahead) {
  while (!ahead.visits_.empty()) drop_latest(ahead);
}

bool ReadAheads::give_way_to(ReadAhead& needy) {
  if (unpin_for(needy)) return true;
  needy.lacks_room_ = true;
  return false;
}

void ReadAheads::put_to_sleep(ReadAhead& ahead) {
  clear(ahead);
  ahead.is_dormant_ = true;
  // Otherwise, with more readers than the window has room for, they would evict each other in turn.
  if (policy_.is_sequential) ahead.wakes_at_visit_ = ahead.place_.visit + 1;
}

bool ReadAheads::unpin_for(const ReadAhead& needy) {
  ReadAhead* richest = nullptr;
  ReadAhead* stalest = nullptr;
  for (const auto& ahead : read_aheads_) {
    if (ahead.get() == &needy || ahead->visits_.empty() || ahead->lead() < 0) continue;
    if (richest == nullptr || ahead->lead() > richest->lead()) richest = ahead.get();
    if (stalest == nullptr || ahead->last_move_ < stalest->last_move_) stalest = ahead.get();
  }
  if (stalest == nullptr) return false;
  // Unless a reader waits, the rooms even out as they come free, since the neediest reader is
  // served first; and a follower keeps what its leader has read for it.
  const bool waits = needy.lead() < 0;
  if (seconds_since(stalest->moved_at_) > kIdleSeconds ||
      (waits && policy_.is_sequential && moves_ - stalest->last_move_ > kIdleMoves)) {
    put_to_sleep(*stalest);
    return true;
  }
  if (!waits || richest->lead() == 0) return false;
  drop_latest(*richest);
  return true;
}

void ReadAheads::close_all() {
  for (const auto& ahead : read_aheads_) clear(*ahead);
  read_aheads_.clear();
}

}  // namespace forebay
