#include "runtime/pipeline/refill.hpp"

namespace forebay {

Refill::Refill(const Parts& parts)
    : parts_(parts),
      orders_(parts.schedule),
      total_visits_(parts.schedule.total(parts.schedule.shape().visits)),
      reader_(parts.source.open_reader()),
      allowance_(parts.page_ahead_bytes) {}

Refill::~Refill() {
  reader_.reset();
  for (const OpenVisit& open : open_) {
    if (open.fills_store && open.reads_left > 0) parts_.store.abandon(open.visit.block);
  }
  parts_.window.free_all();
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
  if (const auto home = parts_.store.claim(visit.block)) {
    open(visit, home->data, home->in_tier, home->must_fill ? Fetch::into_store : Fetch::nothing);
  } else if (std::byte* data = parts_.window.take(parts_.layout.blocks()[visit.block].size_bytes)) {
    leases_.push_back({next_number(), visit.end_draw});
    open(visit, data, parts_.window.in_tier(), Fetch::into_window);
  } else if (!leases_.empty() && leases_.front().end_draw <= visit.first_draw) {
    awaited_ = leases_.front().end_draw;
    return false;
  } else {
    // No room can come free before this block is needed, so waiting would be a deadlock.
    open(visit, nullptr, false, Fetch::nothing);
  }
  return true;
}

void Refill::open(const Visit& visit, std::byte* data, bool in_tier, Fetch fetch) {
  const bool must_read = fetch != Fetch::nothing;
  const std::uint64_t number = next_number();
  const Block& block = parts_.layout.blocks()[visit.block];
  parts_.supply.address(number) = {data, in_tier};
  open_.push_back({visit, must_read ? block.extent_count : 0, fetch == Fetch::into_store});

  Work work;
  if (must_read) {
    const bool is_paged = in_tier && parts_.medium.traits().is_paged;
    for (const BlockExtent& extent : parts_.layout.extents(block)) {
      reader_->submit(extent.pages.offset, {data + extent.offset_in_block, extent.pages.size},
                      number, is_paged ? Target::paged_file : Target::memory);
    }
    work.disk_bytes = block.size_bytes;
    work.cache_written_bytes = in_tier ? block.size_bytes : 0;
  } else if (data != nullptr) {
    work.hit_bytes = block.size_bytes;
  }
  parts_.ledger.add(number / parts_.schedule.shape().visits, work);
}

void Refill::take(std::span<const Reader::Finished> reads) {
  for (const Reader::Finished& read : reads) {
    OpenVisit& open = open_[read.tag - closed_];
    if (read.error) open.error = read.error;
    if (--open.reads_left > 0 || !open.fills_store) continue;
    open.error ? parts_.store.abandon(open.visit.block) : parts_.store.filled(open.visit.block);
  }
}

bool Refill::page_in() {
  const BlockAddress address = parts_.supply.address(loaded_);
  if (parts_.page_ahead_bytes == 0 || !address.in_tier) return true;
  const Visit& visit = open_[loaded_ - closed_].visit;
  const std::uint64_t size_bytes = parts_.layout.blocks()[visit.block].size_bytes;
  awaited_for_pages_ = allowance_.take(visit, size_bytes, parts_.supply.gathered());
  if (!awaited_for_pages_) parts_.medium.will_read({address.data, size_bytes});
  return !awaited_for_pages_;
}

void Refill::publish() {
  for (; loaded_ < next_number(); ++loaded_) {
    const OpenVisit& open = open_[loaded_ - closed_];
    if (open.reads_left == 0 && !open.error && page_in()) continue;
    parts_.supply.set_ready(open.visit.first_draw);
    if (open.error) std::rethrow_exception(open.error);
    return;
  }
  parts_.supply.set_ready(loaded_ < total_visits_ ? orders_.visit(loaded_).first_draw
                                                  : Schedule::kEndless);
}

void Refill::close_gathered() {
  // With `drop-last`, the gatherers may pass a visit whose reads are still under way.
  const std::uint64_t gathered = parts_.supply.gathered();
  while (!leases_.empty() && leases_.front().visit < loaded_ &&
         leases_.front().end_draw <= gathered) {
    parts_.window.free_oldest();
    leases_.pop_front();
  }
  while (closed_ < loaded_ && open_.front().visit.end_draw <= gathered) {
    open_.pop_front();
    ++closed_;
  }
}

}  // namespace forebay
