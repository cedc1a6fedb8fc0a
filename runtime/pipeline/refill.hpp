#pragma once

#include <deque>

#include "cache/block_store.hpp"
#include "cache/window.hpp"
#include "formats/block_layout.hpp"
#include "runtime/pipeline/ledger.hpp"
#include "runtime/pipeline/page_allowance.hpp"
#include "runtime/pipeline/schedule.hpp"
#include "runtime/pipeline/supply.hpp"

namespace forebay {

// The one thread that reads blocks. It runs down the schedule's visits as far ahead as the window
// allows, heedless of where sub-datasets and epochs end, so the disk idles only if memory is full.
// Each block is read to the place where it will be used.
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
    std::uint64_t page_ahead_bytes;  // How far a paged tier is read ahead; 0 for not at all.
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
  enum class Fetch { nothing, into_store, into_window };
  struct OpenVisit {
    Visit visit;  // In the schedule's draws.
    std::uint32_t reads_left = 0;
    bool fills_store = false;
    std::exception_ptr error{};
  };
  struct Lease {
    std::uint64_t visit;
    std::uint64_t end_draw;
  };

  // Whether it could open the next visit. If not, sets `awaited_`.
  bool open_next();
  void open(const Visit& visit, std::byte* data, bool in_tier, Fetch fetch);
  void take(std::span<const Reader::Finished> reads);
  // Whether the block of the first visit that is not loaded need wait no longer to be paged in.
  bool page_in();
  void publish();
  void close_gathered();
  [[nodiscard]] std::uint64_t next_number() const { return closed_ + open_.size(); }

  Parts parts_;
  Schedule::Cursor orders_;
  std::uint64_t total_visits_;
  std::unique_ptr<Reader> reader_;
  std::deque<OpenVisit> open_;
  std::deque<Lease> leases_;   // Of the window, oldest first.
  std::uint64_t closed_ = 0;   // The number of the first open visit.
  std::uint64_t loaded_ = 0;   // The number of the first visit whose block is not in place.
  std::uint64_t awaited_ = 0;  // The gathered mark that lets the next visit open.
  PageAllowance allowance_;
  std::optional<std::uint64_t> awaited_for_pages_;  // Likewise, to be paged in.
};

}  // namespace forebay
