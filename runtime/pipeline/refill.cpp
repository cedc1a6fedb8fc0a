#include "runtime/pipeline/refill.hpp"

#include "runtime/block_reads.hpp"

namespace forebay {

Refill::Refill(const Parts& parts)
    : parts_(parts),
      orders_(parts.schedule),
      total_visits_(parts.schedule.total(parts.schedule.shape().visits)),
      reader_(parts.source.open_reader()),
      allowance_(parts.page_ahead_bytes) {
  parts.window.reset(parts.slot_bytes);
}

Refill::~Refill() {
  reader_.reset();
  for (const std::uint32_t block : filling_) parts_.store.abandon(block);
}

void Refill::run() {
  while (loaded_ < total_visits_) {
    parts_.supply.throw_if_stopped();
    close_gathered();
    awaited_ = Schedule::kEndless;
    const bool opened = next_number() < total_visits_ &&
                        reader_->pending_bytes() < parts_.source.read_ahead_bytes() && open_next();
    if (reader_->pending_bytes() > 0) {
      take(opened ? reader_->poll() : reader_->wait());
    } else if (!opened && loaded_ < next_number() && open(loaded_).awaited_since) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    } else if (!opened) {
      parts_.supply.wait_for_gathered(std::min(awaited_, awaited_for_pages_.value_or(awaited_)));
    }
    publish();
  }
}

bool Refill::open_next() {
  if (open_.size() == parts_.supply.visit_capacity()) {
    awaited_ = open_.front().visit.end_draw;
    return false;
  }
  const Visit visit = orders_.visit(next_number());
  // Its first claim reads all of a resident block.
  if (awaited_for_pages_ && parts_.store.is_resident(visit.block)) return false;
  const std::uint64_t number = next_number();
  open_.push_back({visit});
  parts_.supply.address(number) = {};
  if (!visit.is_standing() && visit.end_draw <= parts_.first_draw) return true;
  if (place_at_home(number)) return true;
  if (parts_.store.is_resident(visit.block) && parts_.store.is_on_its_way(visit.block)) {
    open(number).awaited_since = Clock::now();
    return true;
  }
  if (visit.is_standing() || place_in_window(number)) return true;
  // Unless room can come free before this block is needed, waiting would be a deadlock.
  if (leases_.empty() || leases_.begin()->first > visit.first_draw) return true;
  open_.pop_back();
  awaited_ = leases_.begin()->first;
  return false;
}

bool Refill::place_at_home(std::uint64_t number) {
  OpenVisit& opened = open(number);
  const std::optional<BlockStore::Home> home = parts_.store.claim(opened.visit.block);
  if (!home) return false;
  opened.has_home = true;
  opened.fills_store = home->must_fill;
  if (home->must_fill) {
    filling_.insert(opened.visit.block);
    fetch(number, home->data, home->in_tier);
  } else {
    parts_.supply.address(number) = {home->data, home->in_tier};
    parts_.ledger.add(number / parts_.schedule.shape().visits,
                      {.hit_bytes = parts_.layout.blocks()[opened.visit.block].size_bytes});
  }
  return true;
}

bool Refill::place_in_window(std::uint64_t number) {
  const Visit& visit = open(number).visit;
  std::byte* const data = parts_.window.take(parts_.layout.blocks()[visit.block].size_bytes);
  if (data == nullptr) return false;
  leases_.emplace(visit.end_draw, Lease{number, data});
  fetch(number, data, parts_.window.in_tier());
  return true;
}

void Refill::fetch(std::uint64_t number, std::byte* data, bool in_tier) {
  const Block& block = parts_.layout.blocks()[open(number).visit.block];
  parts_.supply.address(number) = {data, in_tier};
  open(number).reads_left = submit_block(*reader_, parts_.layout, open(number).visit.block,
                                         {data, in_tier}, parts_.medium, number);
  parts_.ledger.add(
      number / parts_.schedule.shape().visits,
      {.disk_bytes = block.size_bytes, .cache_written_bytes = in_tier ? block.size_bytes : 0});
}

bool Refill::settle_awaited() {
  OpenVisit& awaited = open(loaded_);
  if (!awaited.awaited_since) return true;
  // A later visit has taken it over from a filler that died. The store offers it as present.
  if (filling_.contains(awaited.visit.block)) return false;
  if (place_at_home(loaded_)) {
    last_arrival_ = Clock::now();
  } else {
    if (parts_.store.is_on_its_way(awaited.visit.block)) {
      if (seconds_since(std::max(*awaited.awaited_since, last_arrival_)) <
          CacheDirectory::kPatienceSeconds)
        return false;
      parts_.store.give_up_on_fillers();
      parts_.notes.note(
          "another job has stopped while filling the cache, so its blocks are read from the "
          "source");
    }
    // The filler may have died just now.
    if (!place_at_home(loaded_) && !awaited.visit.is_standing()) place_in_window(loaded_);
  }
  awaited.awaited_since.reset();
  return true;
}

void Refill::take(std::span<const Reader::Finished> reads) {
  for (const Reader::Finished& read : reads) {
    OpenVisit& reading = open(read.tag);
    if (read.error) reading.error = read.error;
    if (--reading.reads_left > 0 || !reading.fills_store) continue;
    filling_.erase(reading.visit.block);
    reading.error ? parts_.store.abandon(reading.visit.block)
                  : parts_.store.filled(reading.visit.block);
  }
}

bool Refill::page_in() {
  const BlockAddress address = parts_.supply.address(loaded_);
  if (parts_.page_ahead_bytes == 0 || !address.in_tier) return true;
  const Visit& visit = open(loaded_).visit;
  const std::uint64_t size_bytes = parts_.layout.blocks()[visit.block].size_bytes;
  awaited_for_pages_ = allowance_.take(visit, size_bytes, parts_.supply.gathered());
  if (!awaited_for_pages_) parts_.medium.will_read({address.data, size_bytes});
  return !awaited_for_pages_;
}

void Refill::publish() {
  for (; loaded_ < next_number(); ++loaded_) {
    const OpenVisit& next = open(loaded_);
    if (settle_awaited() && next.reads_left == 0 && !next.error && page_in()) {
      if (next.has_home) parts_.supply.set_home(next.visit.block, parts_.supply.address(loaded_));
      continue;
    }
    parts_.supply.set_ready(next.visit.first_draw);
    if (next.error) std::rethrow_exception(next.error);
    return;
  }
  parts_.supply.set_ready(loaded_ < total_visits_ ? orders_.visit(loaded_).first_draw
                                                  : Schedule::kEndless);
}

void Refill::close_gathered() {
  // With `drop-last`, the gatherers may pass a visit whose reads are still under way.
  const std::uint64_t gathered = parts_.supply.gathered();
  for (auto lease = leases_.begin();
       lease != leases_.end() && lease->first <= gathered && lease->second.visit < loaded_;
       lease = leases_.erase(lease)) {
    parts_.window.give_back(lease->second.data);
  }
  while (closed_ < loaded_ && open_.front().visit.end_draw <= gathered) {
    open_.pop_front();
    ++closed_;
  }
}

}  // namespace forebay
