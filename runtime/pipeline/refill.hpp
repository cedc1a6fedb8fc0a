#pragma once

#include <deque>
#include <map>
#include <unordered_set>

#include "cache/block_store.hpp"
#include "cache/window.hpp"
#include "formats/index/block_layout.hpp"
#include "runtime/order/schedule.hpp"
#include "runtime/pipeline/ledger.hpp"
#include "runtime/pipeline/page_allowance.hpp"
#include "runtime/pipeline/supply.hpp"

namespace forebay {

// The one thread that reads blocks. It runs down the schedule's visits as far ahead as the window
// allows, heedless of where sub-datasets and epochs end, so the disk idles only if memory is full.
// Each block is read to the place where it will be used. One that another process is filling is
// left to that, while this goes on to the next.
class Refill {
 public:
  struct Parts {
    const Source& source;
    const BlockLayout& layout;
    BlockStore& store;
    Window& window;
    Schedule& schedule;
    Supply& supply;
    Ledger& ledger;
    Medium& medium;
    Notes& notes;
    std::uint64_t page_ahead_bytes;  // How far a paged tier is read ahead; 0 for not at all.
    std::uint64_t slot_bytes;        // As the ordering has it.
    std::uint64_t first_draw;        // Visits that end by it are passed over.
  };

  explicit Refill(const Parts& parts);
  Refill(const Refill&) = delete;
  Refill& operator=(const Refill&) = delete;
  // Waits for the reads under way, and leaves the store and the window fit for another Refill.
  ~Refill();

  // Returns after the schedule's last visit. Throws Stopped, and DataError once every draw before
  // the block at fault is ready.
  void run();

 private:
  struct OpenVisit {
    Visit visit;  // In the schedule's draws.
    std::uint32_t reads_left = 0;
    bool has_home = false;
    bool fills_store = false;
    std::optional<Clock::time_point> awaited_since{};  // While another process fills it.
    std::exception_ptr error{};
  };
  struct Lease {
    std::uint64_t visit;
    const std::byte* data;
  };

  // Whether it could open the next visit. If not, sets `awaited_`.
  bool open_next();
  // These say whether they found a place for the block of that open visit.
  bool place_at_home(std::uint64_t number);
  bool place_in_window(std::uint64_t number);
  void fetch(std::uint64_t number, std::byte* data, bool in_tier);
  // Whether the first visit that is not loaded need wait no longer for another process.
  bool settle_awaited();
  void take(std::span<const Reader::Finished> reads);
  // Whether the block of the first visit that is not loaded need wait no longer to be paged in.
  bool page_in();
  void publish();
  void close_gathered();
  [[nodiscard]] OpenVisit& open(std::uint64_t number) { return open_[number - closed_]; }
  [[nodiscard]] std::uint64_t next_number() const { return closed_ + open_.size(); }

  Parts parts_;
  Schedule::Cursor orders_;
  std::uint64_t total_visits_;
  std::unique_ptr<Reader> reader_;
  std::deque<OpenVisit> open_;
  std::multimap<std::uint64_t, Lease> leases_;  // Of the window, by their visits' ends.
  std::unordered_set<std::uint32_t> filling_;   // The store's blocks whose reads are under way.
  std::uint64_t closed_ = 0;                    // The number of the first open visit.
  std::uint64_t loaded_ = 0;        // The number of the first visit whose block is not in place.
  std::uint64_t awaited_ = 0;       // The gathered mark that lets the next visit open.
  Clock::time_point last_arrival_;  // Of a block from another process.
  PageAllowance allowance_;
  std::optional<std::uint64_t> awaited_for_pages_;  // Likewise, to be paged in.
};

}  // namespace forebay
