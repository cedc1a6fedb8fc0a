#include "runtime/fetch/fetcher.hpp"

namespace forebay {

Fetcher::Fetcher(const Setup& setup)
    : setup_(setup), reader_(setup.producer.source(), setup.buffer_bytes) {
  setup.window.free_all();
}

Fetcher::Result Fetcher::fetch_to_stay(BlockId block, std::uint64_t tag) {
  if (filling_.contains(block)) return {Status::busy};
  if (too_large_to_stay_.contains(block)) return {Status::no_room};
  std::optional<BlockCache::Claim> claim = setup_.cache.claim(block);
  if (!claim && is_worth_awaiting(block)) return {Status::busy};
  // Its filler may have died just now.
  if (!claim) claim = setup_.cache.claim(block);
  if (awaited_.erase(block) > 0 && claim) last_awaited_came_ = Clock::now();
  if (!claim) return {Status::no_room};
  const std::uint64_t placed_bytes = setup_.layout.has_sampled_sizes() ? claim->room.size() : 0;
  const BlockAddress address{claim->room.data(), claim->in_tier, true,
                             static_cast<std::uint32_t>(placed_bytes)};
  return claim->must_fill ? start(block, tag, address) : Result{Status::present, address};
}

bool Fetcher::is_worth_awaiting(BlockId block) {
  if (!setup_.cache.is_on_its_way(block)) return false;
  const Clock::time_point since = awaited_.try_emplace(block, Clock::now()).first->second;
  if (seconds_since(std::max(since, last_awaited_came_)) < CacheDirectory::kPatienceSeconds)
    return true;
  setup_.cache.give_up_on_fillers();
  setup_.notes.note(
      "another job has stopped while filling the cache, so its blocks are read from the source");
  return false;
}

Fetcher::Result Fetcher::fetch_to_window(BlockId block, std::uint64_t tag,
                                         std::uint64_t room_bytes) {
  std::byte* const data = setup_.window.allocate(std::max(room_bytes, bytes_of(block)));
  if (data == nullptr) return {Status::no_room};
  return start(block, tag, {data, setup_.window.in_tier(), false});
}

void Fetcher::copy_to_stay(BlockId block, const Copy& copy) {
  if (setup_.layout[block].has_table != 0 || filling_.contains(block)) return;
  const std::optional<BlockCache::Claim> claim = setup_.cache.claim(block);
  if (!claim || !claim->must_fill) return;
  const bool is_whole =
      std::ranges::all_of(setup_.layout.extents(block), [&](const BlockExtent& extent) {
        return copy(extent.pages, claim->room.data() + extent.offset_in_block,
                    target_of(claim->in_tier));
      });
  is_whole ? setup_.cache.filled(block) : setup_.cache.abandon(block);
}

std::uint64_t Fetcher::bytes_of(BlockId block) const {
  const auto known = outgrown_.find(block);
  return known != outgrown_.end() ? known->second : setup_.layout[block].cached_bytes;
}

Target Fetcher::target_of(bool in_tier) const {
  return in_tier && setup_.medium.traits().is_paged ? Target::paged_file : Target::memory;
}

Fetcher::Result Fetcher::start(BlockId block, std::uint64_t tag, BlockAddress address) {
  if (address.stays) filling_.insert(block);
  decltype(Pending::scratch) scratch(address.data == nullptr ? new std::byte[bytes_of(block)]
                                                             : nullptr);
  Producer::Recipe recipe = setup_.producer.recipe(
      setup_.layout, block, {scratch ? scratch.get() : address.data, bytes_of(block)});
  const bool is_copied = recipe.reads.into == nullptr || recipe.decodes;
  if (!is_copied) recipe.reads.target = target_of(address.in_tier);
  pending_.emplace(
      started_, Pending{tag, block, address, bytes_of(block), is_copied, std::move(recipe.finish),
                        recipe.decodes, Clock::now(), std::move(scratch)});
  pending_bytes_ += setup_.layout[block].read_bytes;
  reader_.submit(std::move(recipe.reads), started_++);
  return {Status::reading, address};
}

std::span<const Fetcher::Arrival> Fetcher::advance(bool waits) {
  arrivals_.clear();
  if (is_idle()) return arrivals_;
  // A wait for the storage could leave decoded blocks lying, so then the wait is for those.
  const bool awaits_reads = waits && decoding_.empty();
  for (const Reader::Finished& reads : reader_.advance(awaits_reads)) {
    Pending pending = std::move(pending_.extract(reads.tag).mapped());
    const std::uint64_t read_bytes = setup_.layout[pending.block].read_bytes;
    pending_bytes_ -= read_bytes;
    if (pending.decodes && !reads.error) {
      decoding_bytes_ += read_bytes;
      if (!decoders_) decoders_.emplace(setup_.producer.decoders(), CallPool::Calls::slow);
      std::future<std::uint64_t> size = decoders_->start(std::move(pending.finish));
      decoding_.push_back({std::move(pending), std::move(size)});
      continue;
    }
    const std::uint64_t size =
        pending.finish && !reads.error ? pending.finish() : pending.room_bytes;
    arrivals_.push_back(finish(pending, size, reads.error));
  }
  advance_decoding(waits && !awaits_reads);
  return arrivals_;
}

void Fetcher::advance_decoding(bool waits) {
  // Reads may end meanwhile, so the wait is short unless there are none.
  auto patience = std::chrono::microseconds(!waits ? 0 : pending_.empty() ? 5000 : 500);
  while (!decoding_.empty() && decoding_.front().size.wait_for(std::exchange(patience, {})) ==
                                   std::future_status::ready) {
    Decoding done = std::move(decoding_.front());
    decoding_.pop_front();
    decoding_bytes_ -= setup_.layout[done.pending.block].read_bytes;
    try {
      arrivals_.push_back(finish(done.pending, done.size.get(), nullptr));
    } catch (const Error&) {
      arrivals_.push_back(finish(done.pending, 0, std::current_exception()));
    }
  }
}

bool Fetcher::move_from_scratch(Pending& pending, std::uint64_t size) {
  // The producer has filled the rest of its room with zeros.
  pending.room_bytes = round_up(size, kSampledAlignment);
  pending.address.data = setup_.cache.make_room(pending.block, pending.room_bytes).data();
  pending.address.placed_bytes = static_cast<std::uint32_t>(pending.room_bytes);
  pending.start = Clock::now();
  if (pending.address.data == nullptr) return false;
  std::copy_n(pending.scratch.get(), pending.room_bytes, pending.address.data);
  return true;
}

Fetcher::Arrival Fetcher::finish(Pending& pending, std::uint64_t size,
                                 const std::exception_ptr& error) {
  const BlockId block = pending.block;
  const bool is_whole = !error && size <= pending.room_bytes;
  const bool is_made = is_whole && (!pending.scratch || move_from_scratch(pending, size));
  const bool has_outgrown = !error && !is_made;
  if (has_outgrown) outgrown_[block] = round_up(size);
  // One that has only outgrown its scratch may yet find room, if a larger scratch is affordable.
  if (has_outgrown &&
      (is_whole || size > setup_.buffer_bytes || !setup_.layout.has_sampled_sizes()))
    too_large_to_stay_.insert(block);
  if (is_made && pending.is_copied && pending.address.in_tier)
    setup_.medium.did_write({pending.address.data, pending.room_bytes}, pending.start);
  if (pending.address.stays) {
    is_made ? setup_.cache.filled(block) : setup_.cache.abandon(block);
    filling_.erase(block);
  }
  return {pending.tag, block, error, has_outgrown, pending.address};
}

void Fetcher::cancel() {
  reader_.cancel();
  decoders_.reset();  // It waits for their threads.
  decoding_.clear();
  decoding_bytes_ = 0;
  for (const BlockId block : std::exchange(filling_, {})) setup_.cache.abandon(block);
  pending_.clear();
  pending_bytes_ = 0;
}

}  // namespace forebay
