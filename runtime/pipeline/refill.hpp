#pragma once

#include <deque>
#include <map>

#include "runtime/order/schedule.hpp"
#include "runtime/pipeline/epoch_counters.hpp"
#include "runtime/pipeline/page_allowance.hpp"
#include "runtime/pipeline/watermarks.hpp"

namespace forebay {

// The loader's client of the Fetcher, on a thread of its own. It asks for the schedule's visits as
// far ahead as the window allows, across the ends of sub-datasets and epochs, so the disk idles
// only if memory is full. It leaves a block that another process is filling, and goes on to the
// next.
class Refill {
 public:
  struct Setup {
    Fetcher::Setup fetcher;
    Schedule& schedule;
    Watermarks& marks;
    EpochCounters& counters;
    std::uint64_t page_ahead_bytes;  // As in BlockMemory.
    bool outgrows_memory;            // Likewise.
    std::uint64_t even_room_bytes;   // As in Ordering.
    std::uint64_t first_draw;        // Visits that end by this draw are skipped.
  };

  explicit Refill(const Setup& setup);

  // Returns after the schedule's last visit. Throws Stopped, and DataError once every draw before
  // the block at fault is ready.
  void run();

 private:
  struct OpenVisit {
    Visit visit;  // In the schedule's draws.
    Fetcher::Status status = Fetcher::Status::no_room;
    std::exception_ptr error{};
  };
  struct Lease {
    std::uint64_t visit;
    BlockAddress address;
  };

  // Whether it could open the next visit. If not, sets `awaited_`.
  bool open_next();
  [[nodiscard]] bool may_use_window(const Visit& visit) const;
  // Asks for the block of an open visit.
  Fetcher::Status fetch(std::uint64_t number);
  // Pages in the next visit's block; false if that must wait for the allowance.
  bool page_in();
  void publish();
  void close_gathered();
  [[nodiscard]] OpenVisit& visit_at(std::uint64_t number) { return open_[number - closed_]; }
  [[nodiscard]] std::uint64_t next_number() const { return closed_ + open_.size(); }

  Setup setup_;
  Schedule::Cursor orders_;
  std::uint64_t total_visits_;
  Fetcher fetcher_;
  std::deque<OpenVisit> open_;
  std::multimap<std::uint64_t, Lease> leases_;  // Of the window, by the draws at which they end.
  std::uint64_t closed_ = 0;                    // The number of the first open visit.
  std::uint64_t loaded_ = 0;   // The number of the first visit whose block is not in place.
  std::uint64_t awaited_ = 0;  // The gathered mark that lets the next visit open.
  PageAllowance allowance_;
  std::optional<std::uint64_t> awaited_for_pages_;  // Likewise, to be paged in.
};

}  // namespace forebay
