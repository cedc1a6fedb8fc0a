#include "runtime/serve/trails.hpp"

namespace forebay {
namespace {

// A reader that has stood still for this long gives way to any that moves.
constexpr double kIdleSeconds = 2;
// One that has stood still for this many moves of others gives way to one that waits.
constexpr std::uint64_t kIdleMoves = 64;

}  // namespace

std::vector<std::uint32_t> Trail::take_imminent_blocks(bool with_next) {
  std::vector<std::uint32_t> blocks;
  if (stance_.visit < first_visit_ || !has_reached(stance_.visit)) return blocks;
  const std::uint64_t horizon =
      visits_[stance_.visit - first_visit_].end_draw + (with_next ? 1 : 0);
  std::uint64_t& next = first_not_imminent_ = std::max(first_not_imminent_, first_visit_);
  for (; has_reached(next) && visits_[next - first_visit_].first_draw < horizon; ++next)
    blocks.push_back(visits_[next - first_visit_].block);
  return blocks;
}

std::shared_ptr<Trail> Trails::open() {
  return trails_.emplace_back(std::make_shared<Trail>(schedule_));
}

bool Trails::move(Trail& trail, const Stance& stance) {
  const Stance before = std::exchange(trail.stance_, stance);
  trail.stance_.visit = std::max(before.visit, stance.visit);
  trail.moved_at_ = Clock::now();
  trail.last_move_ = ++moves_;
  if (stance.visit < trail.wakes_at_visit_) return false;
  // A reader that now waits has a better claim than it had.
  if (trail.stance_.visit != before.visit) trail.lacks_room_ = false;
  bool changed = std::exchange(trail.is_dormant_, false) || trail.stance_.visit != before.visit ||
                 stance.reach != before.reach || stance.end_draw != before.end_draw;

  for (; !trail.visits_.empty() && trail.visits_.front().end_draw + manner_.linger <= stance.draw;
       ++trail.first_visit_) {
    changed |= unpin(trail.visits_.front().block);
    trail.visits_.pop_front();
  }
  if (trail.next_.end_draw <= stance.draw) {
    // The reader has left the trail behind: start again from the oldest visit that it is in.
    clear(trail);
    const std::uint64_t passed = trail.first_visit_;
    std::uint64_t& first = trail.first_visit_ = stance.visit;
    while (first > passed && trail.orders_.visit(first - 1).end_draw > stance.draw) --first;
    trail.next_ = trail.orders_.visit(first);
    trail.lacks_room_ = false;
    changed = true;
  }
  return changed;
}

bool Trails::unpin(std::uint32_t block) {
  if (!shelf_.unpin(block)) return false;
  for (const auto& trail : trails_) trail->lacks_room_ = false;
  return true;
}

std::shared_ptr<Trail> Trails::neediest() {
  for (const auto& trail : trails_) {
    if (trail.use_count() == 1) clear(*trail);
  }
  std::erase_if(trails_,
                [](const auto& trail) { return trail.use_count() == 1 && trail->visits_.empty(); });

  std::shared_ptr<Trail> neediest;
  for (const auto& trail : trails_) {
    const auto reach =
        static_cast<std::int64_t>(std::min(trail->stance_.reach, schedule_.shape().visits));
    if (trail->is_stuck() || trail->lead() >= reach) continue;
    if (!neediest || trail->lead() < neediest->lead()) neediest = trail;
  }
  return neediest;
}

void Trails::extend(Trail& trail) {
  shelf_.pin(trail.next_.block);
  trail.visits_.push_back(trail.next_);
  trail.next_ = trail.orders_.visit(trail.next_visit());
}

void Trails::drop_latest(Trail& trail) {
  trail.next_ = trail.visits_.back();
  trail.visits_.pop_back();
  unpin(trail.next_.block);
}

void Trails::clear(Trail& trail) {
  while (!trail.visits_.empty()) drop_latest(trail);
}

std::optional<std::uint64_t> Trails::make_room(Trail& trail, std::uint32_t block) {
  do {
    if (const auto offset = shelf_.place(block)) return offset;
  } while (shed_for(trail));
  trail.lacks_room_ = true;
  return std::nullopt;
}

void Trails::put_to_sleep(Trail& trail) {
  clear(trail);
  trail.is_dormant_ = true;
  // Or more readers than rooms would take turns to read the same blocks again.
  if (manner_.is_sequential) trail.wakes_at_visit_ = trail.stance_.visit + 1;
}

bool Trails::shed_for(const Trail& needy) {
  Trail* richest = nullptr;
  Trail* stalest = nullptr;
  for (const auto& trail : trails_) {
    if (trail.get() == &needy || trail->visits_.empty() || trail->lead() < 0) continue;
    if (richest == nullptr || trail->lead() > richest->lead()) richest = trail.get();
    if (stalest == nullptr || trail->last_move_ < stalest->last_move_) stalest = trail.get();
  }
  if (stalest == nullptr) return false;
  // Unless a reader waits, the rooms even out as they come free, since the neediest trail is served
  // first; and a follower keeps what its leader has read for it.
  const bool waits = needy.lead() < 0;
  if (seconds_since(stalest->moved_at_) > kIdleSeconds ||
      (waits && manner_.is_sequential && moves_ - stalest->last_move_ > kIdleMoves)) {
    put_to_sleep(*stalest);
    return true;
  }
  if (!waits || richest->lead() == 0) return false;
  drop_latest(*richest);
  return true;
}

void Trails::close_all() {
  for (const auto& trail : trails_) clear(*trail);
  trails_.clear();
}

}  // namespace forebay
