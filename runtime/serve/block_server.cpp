#include "runtime/serve/block_server.hpp"

#include <fmt/core.h>

#include "base/option_table.hpp"
#include "runtime/block_reads.hpp"

namespace forebay {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 1ms;
constexpr auto kLookAgainAfter = 30s;

// A program may use what a cursor gave it a little later, so where the window can spare it, a block
// stays for half of the next.
Trails::Manner manner_for(const Job& job, const Plan& plan) {
  const bool has_spare =
      plan.window_bytes >= plan.window_needed_bytes + 3 * job.layout().largest_block_bytes();
  const bool is_sequential = job.options().order == Order::stored;
  const std::uint64_t half_block =
      job.dataset().index().records() / job.layout().blocks().size() / 2;
  return {is_sequential, is_sequential && has_spare ? half_block : 0};
}

}  // namespace

BlockServer::Hold::Hold(BlockServer& server, std::uint32_t block)
    : data(server.entries_[block].data),
      in_tier(server.entries_[block].in_tier),
      lasts(server.entries_[block].lasts),
      server_(&server),
      block_(block) {
  if (!lasts) server.shelf_.pin(block);
}

BlockServer::Hold::~Hold() {
  if (server_ == nullptr || lasts) return;
  const Lock lock(server_->mutex_);
  if (server_->trails_.unpin(block_)) server_->work_.notify_one();
}

BlockServer::BlockServer(const Job& job, Storage& storage, Tally& tally, Hooks hooks)
    : job_(job),
      storage_(storage),
      tally_(tally),
      hooks_(std::move(hooks)),
      open_bytes_(job.ordering().most_open_bytes()),
      entries_(job.layout().blocks().size()),
      shelf_(job.layout(), storage.window->size(),
             [this](std::uint32_t block) {
               Entry& entry = entries_[block];
               if (entry.state != State::present) return true;
               return hooks_.leaving(block, std::exchange(entry, {}).data);
             }),
      trails_(job.ordering(), job.epoch_shape(), shelf_, manner_for(job, storage.plan)) {}

// From a read that nobody wants any more.
bool BlockServer::is_room_coming() const {
  return std::ranges::any_of(entering_window_,
                             [&](std::uint32_t block) { return shelf_.pins(block) == 1; });
}

BlockServer::Hold BlockServer::hold_if_present(std::uint32_t block) {
  return entries_[block].state == State::present ? Hold(*this, block) : Hold();
}

BlockServer::Hold BlockServer::touch(std::uint32_t block) {
  Lock lock(mutex_);
  return touch(lock, block);
}

BlockServer::Hold BlockServer::touch(Lock& lock, std::uint32_t block) {
  Entry& entry = entries_[block];
  const auto is_due = [&] {
    if (entry.state == State::left) return Clock::now() > entry.left_since + kLookAgainAfter;
    return entry.state == State::absent || entry.state == State::filling_elsewhere;
  };
  const auto is_settled = [&] {
    return stopped_ || (entry.state != State::asked && entry.state != State::reading);
  };

  bool asked = false;
  // A rare block may have its home in spare DRAM, and no trail waits for it.
  const bool may_stay =
      storage_.store->is_resident(block) || block >= job_.layout().file_blocks().size();
  while (!stopped_ && may_stay && is_due()) {
    if (entry.state == State::filling_elsewhere && asked) {
      if (progress_.wait_for(lock, kPollInterval, [&] { return !is_due(); })) continue;
    }

    entry.state = State::asked;
    asked = true;
    asked_.push_back(block);
    work_.notify_one();
    progress_.wait(lock, is_settled);
  }
  progress_.wait(lock, is_settled);
  if (asked) {
    // A forked worker ends by _exit, which would lose a block that is not yet sealed.
    lock.unlock();
    storage_.store->await_commit(block);
    lock.lock();
  }
  return hold_if_present(block);
}

void BlockServer::fill_later(std::uint32_t block) {
  const Lock lock(mutex_);
  if (std::exchange(entries_[block].awaited_by_hook, true)) return;
  for_later_.push_back(block);
  work_.notify_one();
}

std::shared_ptr<Trail> BlockServer::open_trail() {
  const Lock lock(mutex_);
  return trails_.open();
}

BlockServer::Hold BlockServer::follow(Trail& trail, const Stance& stance, std::uint32_t block) {
  Lock lock(mutex_);
  if (stopped_) return {};
  if (trails_.move(trail, stance)) {
    work_.notify_one();
    progress_.notify_all();  // For another reader of the same trail, if that is now stuck.
  }
  progress_.wait(lock, [&] {
    return stopped_ || entries_[block].state == State::present || trail.has_reached(stance.visit) ||
           (trail.is_stuck() && !is_room_coming());
  });
  if (job_.page_ahead_bytes() > 0) page_in(lock, trail);
  return touch(lock, block);
}

void BlockServer::page_in(Lock& lock, Trail& trail) {
  const bool with_next = job_.page_ahead_bytes() >= 2 * open_bytes_;
  for (const std::uint32_t block : trail.take_imminent_blocks(with_next)) {
    const Entry& entry = entries_[block];
    if (entry.state != State::present || !entry.in_tier) continue;
    const Medium::Range bytes(entry.data, job_.layout().blocks()[block].size_bytes);
    lock.unlock();
    job_.medium().will_read(bytes);
    lock.lock();
  }
}

void BlockServer::stop() {
  const Lock lock(mutex_);
  stopped_ = closing_ = true;
  work_.notify_one();
}

void BlockServer::run() {
  Lock lock(mutex_);
  try {
    reader_ = job_.dataset().source().open_reader();
    serve(lock);
  } catch (const std::exception& error) {
    if (!lock) lock.lock();
    fail(error.what());
  }
  stopped_ = true;
  progress_.notify_all();
  reader_.reset();
  for (std::uint32_t block = 0; block < entries_.size(); ++block) {
    if (entries_[block].state != State::reading) continue;
    entries_[block].lasts ? storage_.store->abandon(block) : void(shelf_.unpin(block));
  }
  // After a failure the readers go on with what is in place.
  work_.wait(lock, [&] { return closing_; });
  trails_.close_all();
  shelf_.evict_unpinned();
}

void BlockServer::serve(Lock& lock) {
  while (!closing_) {
    const bool started = reader_->pending_bytes() < job_.dataset().source().read_ahead_bytes() &&
                         start_something(lock);
    if (started) progress_.notify_all();
    if (reader_->pending_bytes() == 0) {
      if (!started) work_.wait(lock);
      continue;
    }
    lock.unlock();
    const std::span<const Reader::Finished> reads = started ? reader_->poll() : reader_->wait();
    lock.lock();
    for (const Reader::Finished& finished : reads) finish(finished);
  }
}

bool BlockServer::start_something(Lock& lock) {
  if (!asked_.empty()) {
    const std::uint32_t block = asked_.front();
    asked_.pop_front();
    if (entries_[block].state == State::asked) bring(lock, block, nullptr);
    return true;
  }
  if (const std::shared_ptr<Trail> trail = trails_.neediest()) {
    const Visit visit = Trails::next_of(*trail);
    const State state = entries_[visit.block].state;
    if (state != State::present && state != State::reading && state != State::failed)
      bring(lock, visit.block, visit.is_standing() ? nullptr : trail.get());
    // Its reader may have moved it meanwhile.
    if (!trail->is_stuck() && Trails::next_of(*trail).first_draw == visit.first_draw &&
        Trails::next_of(*trail).block == visit.block) {
      trails_.extend(*trail);
    }
    return true;
  }
  if (for_later_.empty()) return false;
  const std::uint32_t block = for_later_.front();
  for_later_.pop_front();
  const State state = entries_[block].state;
  if (state == State::present) {
    arrive(block);
  } else if (state != State::reading && state != State::failed) {
    bring(lock, block, nullptr);
    if (entries_[block].state == State::filling_elsewhere) {
      for_later_.push_front(block);
      work_.wait_for(lock, kPollInterval);
    }
  }
  return true;
}

bool BlockServer::is_best_left_to_page_cache(std::uint32_t block) const {
  const Options& options = job_.options();
  // A cache that the user names is always used.
  if (options.strategy != Strategy::automatic ||
      (names_cache(options) && storage_.store->is_resident(block)))
    return false;
  return std::ranges::all_of(job_.layout().extents(job_.layout().blocks()[block]),
                             [&](const BlockExtent& extent) {
                               return job_.dataset().source().is_in_memory(extent.pages);
                             });
}

void BlockServer::bring(Lock& lock, std::uint32_t block, Trail* trail) {
  BlockStore& store = *storage_.store;
  lock.unlock();
  const bool leave = is_best_left_to_page_cache(block);
  const std::optional<BlockStore::Home> home = leave ? std::nullopt : store.claim(block);
  const bool is_coming = !leave && !home && store.is_resident(block) && store.is_on_its_way(block);
  lock.lock();

  Entry& entry = entries_[block];
  if (home) {
    entry.in_tier = home->in_tier;
    entry.lasts = true;
    entry.data = storage_.twin_of(home->data);
    return home->must_fill ? read(block, home->data) : arrive(block);
  }
  if (is_coming && !entry.awaited_since) entry.awaited_since = Clock::now();
  if (is_coming && seconds_since(*entry.awaited_since) < CacheDirectory::kPatienceSeconds) {
    entry.state = State::filling_elsewhere;
    return;
  }
  if (is_coming) store.give_up_on_fillers();
  entry.state = State::left;
  entry.left_since = Clock::now();
  entry.awaited_by_hook = false;
  if (leave || trail == nullptr) return;

  const std::optional<std::uint64_t> offset = trails_.make_room(*trail, block);
  if (!offset) return;
  shelf_.pin(block);
  entry.state = State::reading;
  lock.unlock();
  std::byte* const data = storage_.window->at(*offset, job_.layout().blocks()[block].size_bytes);
  lock.lock();
  if (data == nullptr) {
    entry.state = State::failed;  // It keeps its pin, since that room is not there.
    return;
  }
  entry.in_tier = storage_.window->in_tier();
  entry.data = storage_.twin_of(data);
  entering_window_.push_back(block);
  read(block, data);
}

void BlockServer::read(std::uint32_t block, std::byte* into) {
  Entry& entry = entries_[block];
  entry.state = State::reading;
  entry.reads_left =
      submit_block(*reader_, job_.layout(), block, {into, entry.in_tier}, job_.medium(), block);
}

void BlockServer::finish(const Reader::Finished& read) {
  const auto block = static_cast<std::uint32_t>(read.tag);
  Entry& entry = entries_[block];
  try {
    if (read.error) std::rethrow_exception(read.error);
  } catch (const std::exception& error) {
    entry.has_error = true;
    fail(error.what());
  }
  if (--entry.reads_left > 0) return;

  if (entry.lasts) entry.has_error ? storage_.store->abandon(block) : storage_.store->filled(block);
  if (entry.has_error) {
    entry.state = State::failed;
  } else {
    const std::uint64_t bytes = job_.layout().blocks()[block].size_bytes;
    tally_.disk += bytes;
    tally_.cache_written += entry.in_tier ? bytes : 0;
    arrive(block);
  }
  if (std::erase(entering_window_, block) > 0) trails_.unpin(block);
  progress_.notify_all();
}

void BlockServer::arrive(std::uint32_t block) {
  Entry& entry = entries_[block];
  entry.state = State::present;
  if (std::exchange(entry.awaited_by_hook, false) && entry.lasts) hooks_.arrived(block, entry.data);
}

void BlockServer::fail(const std::string& cause) {
  if (std::exchange(has_failed_, true)) return;
  job_.notes().warn(fmt::format("{}; the program reads that from the source itself", cause));
  hooks_.failed();
}

}  // namespace forebay
