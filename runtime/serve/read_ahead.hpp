#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "runtime/order/schedule.hpp"
#include "runtime/serve/pins.hpp"

namespace forebay {

// Where a reader stands in an order, counting draws and visits through its epochs, and how far to
// read ahead of it.
struct ReaderPlace {
  std::uint64_t draw = 0;
  std::uint64_t visit = 0;                      // That it needs now.
  std::uint64_t reach = 0;                      // In visits.
  std::uint64_t end_draw = Schedule::kEndless;  // No visit that starts there or later is read.
};

// One reader's way through an order: the visits from the oldest that it is still in to the latest
// that has been read ahead for it. Their blocks are pinned. It ends when its reader drops it.
class ReadAhead {
 public:
  explicit ReadAhead(Schedule& schedule) : orders_(schedule) {}

  [[nodiscard]] bool has_reached(std::uint64_t visit) const { return visit < next_visit(); }
  // Whether it will get no further until something else happens.
  [[nodiscard]] bool is_stuck() const {
    return lacks_room_ || is_dormant_ || next_.first_draw >= place_.end_draw;
  }

  // The blocks of the visits that its reader is in and, `with_next`, of those that it comes to
  // next; each time those not yet given.
  std::vector<BlockId> take_imminent_blocks(bool with_next);

 private:
  friend class ReadAheads;

  [[nodiscard]] std::uint64_t next_visit() const { return first_visit_ + visits_.size(); }
  // How many visits it is ahead of its reader; negative if the reader waits.
  [[nodiscard]] std::int64_t lead() const {
    return static_cast<std::int64_t>(next_visit() - 1 - place_.visit);
  }

  Schedule::Cursor orders_;
  ReaderPlace place_;
  std::uint64_t first_visit_ = 0;
  std::uint64_t first_not_imminent_ = 0;
  std::deque<Visit> visits_;
  Visit next_{};
  bool lacks_room_ = false;
  bool is_dormant_ = true;  // Until its reader moves.
  std::uint64_t wakes_at_visit_ = 0;
  Clock::time_point moved_at_;
  std::uint64_t last_move_ = 0;  // In the count of all read-aheads' moves.
};

// The read-aheads through one dataset, and how they share its window. Those that move together pin
// the same blocks, so each is read once. Not thread-safe.
class ReadAheads {
 public:
  struct Policy {
    // Whether a reader can take the rest of a block from the source at little cost.
    bool is_sequential;
    std::uint64_t linger;  // The draws for which a visit stays pinned past its end.
  };

  // `ordering` and `pins` must outlive it.
  ReadAheads(const Ordering& ordering, const EpochShape& shape, Pins& pins, Policy policy)
      : schedule_(ordering, shape, 0, Schedule::kEndless), pins_(pins), policy_(policy) {}

  [[nodiscard]] std::shared_ptr<ReadAhead> open();
  // A reader only moves forwards. Returns whether there may now be more to read.
  bool move(ReadAhead& ahead, const ReaderPlace& place);
  // Drops a pin that no read-ahead holds. Returns likewise.
  bool unpin(BlockId block);

  // The read-ahead to serve next, or null.
  [[nodiscard]] std::shared_ptr<ReadAhead> neediest();
  [[nodiscard]] static const Visit& next_of(const ReadAhead& ahead) { return ahead.next_; }
  void extend(ReadAhead& ahead);
  // Unpins a block of a reader that needs it less than `needy` needs its next. If there is none, it
  // returns false, and `needy` is stuck.
  [[nodiscard]] bool give_way_to(ReadAhead& needy);

  void close_all();

 private:
  void drop_latest(ReadAhead& ahead);
  void clear(ReadAhead& ahead);
  void put_to_sleep(ReadAhead& ahead);
  [[nodiscard]] bool unpin_for(const ReadAhead& needy);

  Schedule schedule_;
  Pins& pins_;
  Policy policy_;
  std::uint64_t moves_ = 0;
  std::vector<std::shared_ptr<ReadAhead>> read_aheads_;
};

}  // namespace forebay
