#include "runtime/pipeline/refill.hpp"

namespace forebay {

Refill::Refill(const Setup& setup)
    : setup_(setup),
      orders_(setup.schedule),
      total_visits_(setup.schedule.total(setup.schedule.shape().visits)),
      fetcher_(setup.fetcher),
      allowance_(setup.page_ahead_bytes, [this](const Visit& visit) {
        if (setup_.outgrows_memory && !visit.is_preload()) setup_.fetcher.cache.cool(visit.block);
      }) {}

void Refill::run() {
  using enum Fetcher::Status;
  while (loaded_ < total_visits_) {
    setup_.marks.throw_if_stopped();
    close_gathered();
    awaited_ = Schedule::kEndless;
    const bool opened = next_number() < total_visits_ && fetcher_.wants_more() && open_next();
    if (!fetcher_.is_idle()) {
      for (const Fetcher::Arrival& arrival : fetcher_.advance(!opened)) {
        visit_at(arrival.tag).status = arrival.has_outgrown ? busy : present;
        visit_at(arrival.tag).error = arrival.error;
        setup_.marks.address(arrival.tag) = arrival.address;
      }
    } else if (!opened && loaded_ < next_number() && visit_at(loaded_).status == busy) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    } else if (!opened) {
      setup_.marks.wait_for_gathered(std::min(awaited_, awaited_for_pages_.value_or(awaited_)));
    }
    publish();
  }
}

bool Refill::open_next() {
  if (open_.size() == setup_.marks.visit_capacity()) {
    awaited_ = open_.front().visit.end_draw;
    return false;
  }
  const std::uint64_t number = next_number();
  const Visit visit = orders_.visit(number);
  // The first claim of a resident block pages all of it in.
  const bool is_blank = visit.block == Visit::kNoBlock;
  if (awaited_for_pages_ && !is_blank && setup_.fetcher.cache.is_resident(visit.block))
    return false;
  open_.push_back({visit});
  setup_.marks.address(number) = {};
  if (is_blank || (!visit.is_preload() && visit.end_draw <= setup_.first_draw)) return true;
  const Fetcher::Status status = fetch(number);
  if (status != Fetcher::Status::no_room || !may_use_window(visit)) return true;
  // If no room can come free before the block is needed, waiting would be a deadlock. The visit
  // then opens with no room, and its records are read singly.
  if (leases_.empty() || leases_.begin()->first > visit.first_draw) return true;
  open_.pop_back();
  awaited_ = leases_.begin()->first;
  return false;
}

bool Refill::may_use_window(const Visit& visit) const {
  const std::uint64_t room_bytes = setup_.even_room_bytes;
  return !visit.is_preload() &&
         (room_bytes == 0 || setup_.fetcher.layout[visit.block].cached_bytes <= room_bytes);
}

Fetcher::Status Refill::fetch(std::uint64_t number) {
  using enum Fetcher::Status;
  const Visit& visit = visit_at(number).visit;
  Fetcher::Result result = fetcher_.fetch_to_stay(visit.block, number);
  if (result.status == no_room && may_use_window(visit))
    result = fetcher_.fetch_to_window(visit.block, number, setup_.even_room_bytes);
  if (result.status == reading && !result.address.stays) {
    // Rooms of different sizes are freed oldest first, or the window would fragment.
    const bool ends_in_turn = setup_.even_room_bytes == 0 && !leases_.empty();
    leases_.emplace(std::max(visit.end_draw, ends_in_turn ? leases_.rbegin()->first : 0),
                    Lease{number, result.address});
  }
  setup_.marks.address(number) = result.address;

  const Block& block = setup_.fetcher.layout[visit.block];
  const std::uint64_t epoch = number / setup_.schedule.shape().visits;
  if (result.status == present) setup_.counters.add(epoch, {.hit_bytes = block.read_bytes});
  if (result.status == reading) {
    setup_.counters.add(
        epoch, {.disk_bytes = block.read_bytes,
                .cache_written_bytes =
                    result.address.in_tier ? setup_.fetcher.layout.slot_bytes(visit.block) : 0});
  }
  return visit_at(number).status = result.status;
}

bool Refill::page_in() {
  const BlockAddress address = setup_.marks.address(loaded_);
  if (setup_.page_ahead_bytes == 0 || !address.in_tier) return true;
  const Visit& visit = visit_at(loaded_).visit;
  const std::uint64_t size_bytes = address.placed_bytes > 0
                                       ? address.placed_bytes
                                       : setup_.fetcher.layout[visit.block].cached_bytes;
  awaited_for_pages_ = allowance_.take(visit, size_bytes, setup_.marks.gathered());
  if (!awaited_for_pages_) setup_.fetcher.medium.will_read({address.data, size_bytes});
  return !awaited_for_pages_;
}

void Refill::publish() {
  using enum Fetcher::Status;
  for (; loaded_ < next_number(); ++loaded_) {
    const OpenVisit& next = visit_at(loaded_);
    if (next.status == busy) fetch(loaded_);
    if (next.status == busy || next.status == reading || next.error || !page_in()) {
      setup_.marks.set_ready(next.visit.first_draw);
      if (next.error) std::rethrow_exception(next.error);
      return;
    }
    const BlockAddress address = setup_.marks.address(loaded_);
    if (address.stays) setup_.marks.set_staying_address(next.visit.block, address);
  }
  setup_.marks.set_ready(loaded_ < total_visits_ ? orders_.visit(loaded_).first_draw
                                                 : Schedule::kEndless);
}

void Refill::close_gathered() {
  // With `drop-last`, the gatherers may pass a visit whose reads are still under way.
  const std::uint64_t gathered = setup_.marks.gathered();
  for (auto lease = leases_.begin();
       lease != leases_.end() && lease->first <= gathered && lease->second.visit < loaded_;
       lease = leases_.erase(lease)) {
    fetcher_.release(lease->second.address);
  }
  while (closed_ < loaded_ && open_.front().visit.end_draw <= gathered) {
    open_.pop_front();
    ++closed_;
  }
}

}  // namespace forebay
