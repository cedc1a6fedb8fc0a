#include "runtime/serve/block_server.hpp"

#include <fmt/core.h>

#include "base/options/table.hpp"

namespace forebay {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 1ms;
constexpr auto kLookAgainAfter = 30s;

// A program may use what a cursor gave it a little later, so where the window can spare it, a block
// stays for half of the next.
ReadAheads::Policy policy_for(const Job& job, const Placement& plan) {
  const bool has_spare =
      plan.window_bytes >= plan.window_needed_bytes + 3 * job.order.layout().largest_cached_bytes();
  const bool is_sequential = job.context.options.order == Order::stored;
  const std::uint64_t half_block = job.dataset.index().records() / job.order.layout().size() / 2;
  return {is_sequential, is_sequential && has_spare ? half_block : 0};
}

}  // namespace

BlockServer::Hold::Hold(BlockServer& server, BlockId block)
    : data(server.memory_.alias_of(server.entries_[block].address.data)),
      in_tier(server.entries_[block].address.in_tier),
      stays(server.entries_[block].address.stays),
      server_(&server),
      block_(block) {
  if (!stays) server.pins_.pin(block);
}

// NOLINTNEXTLINE(bugprone-exception-escape): a Hold has the pin that it drops.
BlockServer::Hold::~Hold() {
  if (server_ == nullptr || stays) return;
  const Lock lock(server_->mutex_);
  if (server_->read_aheads_.unpin(block_)) server_->work_.notify_one();
}

BlockServer::BlockServer(const Job& job, const BlockMemory& memory, ShimCounters& counters,
                         Hooks hooks, bool may_vanish)
    : job_(job),
      memory_(memory),
      counters_(counters),
      hooks_(std::move(hooks)),
      may_vanish_(may_vanish),
      fetcher_(memory.for_fetcher(job)),
      entries_(job.order.layout().size()),
      pins_(entries_.size()),
      read_aheads_(job.order.ordering(), job.order.shape(), pins_,
                   policy_for(job, memory.plan.placement)) {}

// Whether a read into the window is under way that no reader wants any more.
bool BlockServer::is_room_coming() const {
  return std::ranges::any_of(entering_window_,
                             [&](BlockId block) { return pins_.count(block) == 1; });
}

BlockServer::Hold BlockServer::touch(BlockId block) {
  Lock lock(mutex_);
  return touch(lock, block);
}

BlockServer::Hold BlockServer::touch(Lock& lock, BlockId block) {
  Entry& entry = entries_[block];
  const auto is_due = [&] {
    if (entry.state == State::left) return Clock::now() > entry.left_since + kLookAgainAfter;
    return entry.state == State::absent || entry.state == State::filling_elsewhere;
  };
  const auto is_settled = [&] {
    return stopped_ || (entry.state != State::asked && entry.state != State::reading);
  };

  bool asked = false;
  // An extra block may stay in spare DRAM, and no read-ahead waits for it.
  const bool may_stay = memory_.cache->is_resident(block) || job_.order.layout().is_extra(block);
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
  if (asked || may_vanish_) {
    // If the process ended by _exit, a block that is not yet sealed would be lost.
    lock.unlock();
    memory_.cache->await_commit(block);
    lock.lock();
  }
  return entry.state == State::present ? Hold(*this, block) : Hold();
}

void BlockServer::fill_later(BlockId block) {
  const Lock lock(mutex_);
  if (std::exchange(entries_[block].awaited_by_hook, true)) return;
  for_later_.push_back(block);
  work_.notify_one();
}

std::shared_ptr<ReadAhead> BlockServer::open_read_ahead() {
  const Lock lock(mutex_);
  return read_aheads_.open();
}

BlockServer::Hold BlockServer::follow(ReadAhead& ahead, const ReaderPlace& place, BlockId block) {
  Lock lock(mutex_);
  if (stopped_) return {};
  if (read_aheads_.move(ahead, place)) {
    work_.notify_one();
    progress_.notify_all();  // For another reader of the same read-ahead, if that is now stuck.
  }
  progress_.wait(lock, [&] {
    return stopped_ || entries_[block].state == State::present || ahead.has_reached(place.visit) ||
           (ahead.is_stuck() && !is_room_coming());
  });
  if (memory_.page_ahead_bytes > 0) page_in(lock, ahead);
  return touch(lock, block);
}

void BlockServer::page_in(Lock& lock, ReadAhead& ahead) {
  const bool with_next = memory_.page_ahead_bytes >= 2 * job_.workload.open_bytes;
  for (const BlockId block : ahead.take_imminent_blocks(with_next)) {
    const Entry& entry = entries_[block];
    if (entry.state != State::present || !entry.address.in_tier) continue;
    const Medium::Range bytes(entry.address.data, job_.order.layout()[block].cached_bytes);
    lock.unlock();
    job_.context.medium->will_read(bytes);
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
    serve(lock);
  } catch (const std::exception& error) {
    if (!lock) lock.lock();
    fail(error.what());
  }
  stopped_ = true;
  progress_.notify_all();
  fetcher_.cancel();
  for (const BlockId block : std::exchange(entering_window_, {})) pins_.unpin(block);
  // After a failure the readers go on with what is in place.
  work_.wait(lock, [&] { return closing_; });
  read_aheads_.close_all();
  while (evict()) continue;
}

void BlockServer::serve(Lock& lock) {
  while (!closing_) {
    const bool started = fetcher_.wants_more() && start_something(lock);
    if (started) progress_.notify_all();
    if (fetcher_.is_idle()) {
      if (!started) work_.wait(lock);
      continue;
    }
    lock.unlock();
    const std::span<const Fetcher::Arrival> arrivals = fetcher_.advance(!started);
    lock.lock();
    for (const Fetcher::Arrival& arrival : arrivals) finish(arrival);
  }
}

bool BlockServer::start_something(Lock& lock) {
  if (!asked_.empty()) {
    const BlockId block = asked_.front();
    asked_.pop_front();
    if (entries_[block].state == State::asked) bring(lock, block, nullptr);
    return true;
  }
  if (const std::shared_ptr<ReadAhead> ahead = read_aheads_.neediest()) {
    const Visit visit = ReadAheads::next_of(*ahead);
    const State state = entries_[visit.block].state;
    if (state != State::present && state != State::reading && state != State::failed)
      bring(lock, visit.block, visit.is_preload() ? nullptr : ahead.get());
    // Its reader may have moved it meanwhile.
    if (!ahead->is_stuck() && ReadAheads::next_of(*ahead).first_draw == visit.first_draw &&
        ReadAheads::next_of(*ahead).block == visit.block) {
      read_aheads_.extend(*ahead);
    }
    return true;
  }
  if (for_later_.empty()) return false;
  const BlockId block = for_later_.front();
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

bool BlockServer::is_best_left_to_page_cache(BlockId block) const {
  const Options& options = job_.context.options;
  // A cache that the user names is always used.
  if (options.strategy != Strategy::automatic ||
      (is_cache_stated(options) && memory_.cache->is_resident(block)))
    return false;
  return std::ranges::all_of(job_.order.layout().extents(block), [&](const BlockExtent& extent) {
    return job_.dataset.source().is_in_memory(extent.pages);
  });
}

void BlockServer::bring(Lock& lock, BlockId block, ReadAhead* ahead) {
  using enum Fetcher::Status;
  lock.unlock();
  const bool leave = is_best_left_to_page_cache(block);
  Fetcher::Result result = leave ? Fetcher::Result{no_room} : fetcher_.fetch_to_stay(block, block);
  lock.lock();

  Entry& entry = entries_[block];
  if (result.status == no_room) {
    entry = {.state = State::left, .left_since = Clock::now()};
    if (!leave && ahead != nullptr) result = fetch_to_window(lock, block, *ahead);
  }
  entry.address = result.address;
  if (result.status == present) arrive(block);
  if (result.status == reading) entry.state = State::reading;
  if (result.status == busy) entry.state = State::filling_elsewhere;
}

Fetcher::Result BlockServer::fetch_to_window(Lock& lock, BlockId block, ReadAhead& ahead) {
  while (true) {
    lock.unlock();
    const Fetcher::Result result = fetcher_.fetch_to_window(block, block);
    lock.lock();
    if (result.status == Fetcher::Status::reading) {
      pins_.pin(block);
      pins_.enter_window(block);
      entering_window_.push_back(block);
      return result;
    }
    while (!evict()) {
      if (!read_aheads_.give_way_to(ahead)) return result;
    }
  }
}

// Returns whether there was a block to evict.
bool BlockServer::evict() {
  const std::optional<BlockId> block = pins_.evict();
  if (!block) return false;
  Entry& entry = entries_[*block];
  const BlockAddress address = entry.address;
  if (entry.state == State::present) {
    entry = {};
    // Memory that the program still sees is never used again.
    if (!hooks_.leaving(*block, memory_.alias_of(address.data))) return true;
  }
  fetcher_.release(address);
  return true;
}

void BlockServer::finish(const Fetcher::Arrival& arrival) {
  ensure(!arrival.has_outgrown, "the shim's blocks are read in place");
  const BlockId block = arrival.block;
  try {
    if (arrival.error) std::rethrow_exception(arrival.error);
    const std::uint64_t bytes = job_.order.layout()[block].source_bytes;
    counters_.disk += bytes;
    counters_.cache_written += entries_[block].address.in_tier ? bytes : 0;
    arrive(block);
  } catch (const std::exception& error) {
    entries_[block].state = State::failed;
    fail(error.what());
  }
  if (std::erase(entering_window_, block) > 0) read_aheads_.unpin(block);
  progress_.notify_all();
}

void BlockServer::arrive(BlockId block) {
  Entry& entry = entries_[block];
  entry.state = State::present;
  if (std::exchange(entry.awaited_by_hook, false) && entry.address.stays)
    hooks_.arrived(block, memory_.alias_of(entry.address.data));
}

void BlockServer::fail(const std::string& cause) {
  if (std::exchange(has_failed_, true)) return;
  job_.context.notes->warn(fmt::format("{}; the program reads that from the source itself", cause));
  hooks_.failed();
}

}  // namespace forebay
