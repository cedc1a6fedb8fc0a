#include "runtime/order/lanes.hpp"

#include <numeric>
#include <tuple>

#include "runtime/order/order.hpp"

namespace forebay {
namespace {

using LaneOrders = std::vector<std::unique_ptr<Ordering>>;

class MergedEpoch final : public EpochOrder {
 public:
  MergedEpoch(const Lanes& lanes, const LaneOrders& orderings, std::uint64_t epoch)
      : lanes_(lanes) {
    std::vector<Visit> by_lane;
    for (std::uint64_t lane = 0; lane < lanes.own; ++lane) {
      orders_.push_back(orderings[lane]->epoch(epoch));
      first_visits_.push_back(by_lane.size());
      for (std::uint64_t number = 0; number < orderings[lane]->visits_per_epoch(); ++number)
        by_lane.push_back(in_epoch(lane, orders_.back()->visit(number)));
    }
    std::vector<std::uint64_t> sorted(by_lane.size());
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::sort(sorted, {}, [&](std::uint64_t i) {
      return std::tuple(by_lane[i].first_draw, !by_lane[i].is_preload(), i);
    });
    numbers_.resize(by_lane.size());
    for (const std::uint64_t i : sorted) {
      numbers_[i] = visits_.size();
      visits_.push_back(by_lane[i]);
    }
  }

  [[nodiscard]] Visit visit(std::uint64_t number) const override { return visits_[number]; }

  void draw(std::uint64_t first, std::span<Draw> draws) const override {
    const std::uint64_t batch_size = lanes_.own * lanes_.slice;
    for (std::uint64_t lane = 0, batch = first / batch_size; !draws.empty();) {
      const bool is_padding = lane == lanes_.own;
      const std::uint64_t end =
          is_padding ? (batch + 1) * batch_size : lanes_.start_of(lane + 1, batch);
      const std::span<Draw> part = draws.first(std::min(draws.size(), left_after(end, first)));
      if (is_padding && !part.empty()) {
        draw_from(lane - 1, left_after(lanes_.shortest, 1), part.first(1));
        std::ranges::fill(part, Draw(part[0]));
      } else if (!part.empty()) {
        draw_from(lane, batch * lanes_.slice + first - lanes_.start_of(lane, batch), part);
      }
      draws = draws.subspan(part.size());
      first += part.size();
      lane = is_padding ? 0 : lane + 1;
      batch += is_padding ? 1 : 0;
    }
  }

 private:
  // Padding repeats a lane's last draw, so the visits that end the lane last to the epoch's end.
  [[nodiscard]] Visit in_epoch(std::uint64_t lane, Visit visit) const {
    if (visit.is_preload()) return visit;
    const std::uint64_t draws = lanes_.draws_of(lane);
    const bool pads = visit.end_draw >= draws && draws < lanes_.longest;
    return {visit.block, visit.first_draw < draws ? lanes_.draw_of(lane, visit.first_draw) : 0,
            pads ? lanes_.own * lanes_.longest : lanes_.draw_of(lane, visit.end_draw - 1) + 1};
  }

  void draw_from(std::uint64_t lane, std::uint64_t place, std::span<Draw> draws) const {
    orders_[lane]->draw(place, draws);
    for (Draw& draw : draws) {
      if (draw.visit != Draw::kNoVisit) draw.visit = numbers_[first_visits_[lane] + draw.visit];
    }
  }

  const Lanes& lanes_;
  std::vector<std::unique_ptr<EpochOrder>> orders_;
  std::vector<Visit> visits_;
  std::vector<std::uint64_t> first_visits_;  // By lane, into `numbers_`.
  std::vector<std::uint64_t> numbers_;       // Of the lanes' visits, in `visits_`.
};

class MergedOrder final : public Ordering {
 public:
  MergedOrder(const Lanes& lanes, LaneOrders orderings, std::uint64_t even_room_bytes)
      : lanes_(lanes), orderings_(std::move(orderings)), even_room_bytes_(even_room_bytes) {}

  [[nodiscard]] std::uint64_t visits_per_epoch() const override {
    return sum_of(&Ordering::visits_per_epoch);
  }
  [[nodiscard]] std::uint64_t most_open_visits() const override {
    // An empty lane pads with all of its visits open.
    return lanes_.own == 1 && lanes_.shortest > 0 ? orderings_[0]->most_open_visits()
                                                  : visits_per_epoch();
  }
  [[nodiscard]] std::uint64_t most_open_bytes() const override {
    const bool counts_rooms = even_room_bytes_ == orderings_[0]->even_room_bytes();
    return counts_rooms ? sum_of(&Ordering::most_open_bytes)
                        : even_room_bytes_ * sum_of(&Ordering::most_open_visits);
  }
  [[nodiscard]] std::uint64_t even_room_bytes() const override { return even_room_bytes_; }
  [[nodiscard]] std::unique_ptr<EpochOrder> epoch(std::uint64_t number) const override {
    return std::make_unique<MergedEpoch>(lanes_, orderings_, number);
  }

 private:
  [[nodiscard]] std::uint64_t sum_of(std::uint64_t (Ordering::*figure)() const) const {
    std::uint64_t sum = 0;
    for (const auto& ordering : orderings_) sum += (*ordering.*figure)();
    return sum;
  }

  Lanes lanes_;
  LaneOrders orderings_;
  std::uint64_t even_room_bytes_;
};

// Appends the records at positions from `first` to `end`, a piece for each of their blocks.
void add_pieces(const BlockLayout& layout, std::uint64_t first, std::uint64_t end, Share& share) {
  const std::span<const Block> blocks = layout.file_blocks();
  auto block = blocks.begin() + layout.block_of(Position{first});
  for (; first < end; ++block) {
    const std::uint64_t count = std::min(end, block->first_position + block->records) - first;
    share.push_back({BlockId(block - blocks.begin()), first, count});
    first += count;
  }
}

}  // namespace

std::vector<Share> deal_lanes(const BlockLayout& cut, std::uint32_t stripe_blocks,
                              std::uint64_t lanes, const BlockLayout& layout,
                              std::optional<std::pair<Position, Position>> only) {
  const std::uint64_t first = only ? only->first : Position{};
  const std::uint64_t end = only ? only->second : Position{layout.records()};
  const std::uint64_t records = end - first;
  const std::span<const Block> blocks = cut.file_blocks().subspan(cut.block_of(Position{first}));
  const auto start_of = [&](std::uint64_t stripe) -> std::uint64_t {
    if (stripe * stripe_blocks >= blocks.size()) return end;
    return std::clamp<std::uint64_t>(blocks[stripe * stripe_blocks].first_position, first, end);
  };
  const auto quota_of = [&](std::uint64_t lane) {
    return records / lanes + (lane < records % lanes ? 1 : 0);
  };
  std::vector<Share> shares(lanes);
  std::uint64_t lane = 0;
  std::uint64_t wanted = quota_of(0);
  for (std::uint64_t turn = 0; turn < lanes; ++turn) {
    for (std::uint64_t stripe = turn; start_of(stripe) < end; stripe += lanes) {
      for (std::uint64_t next = start_of(stripe); next < start_of(stripe + 1);) {
        if (wanted == 0) wanted = quota_of(++lane);
        const std::uint64_t count = std::min(wanted, start_of(stripe + 1) - next);
        add_pieces(layout, next, next + count, shares[lane]);
        next += count;
        wanted -= count;
      }
    }
  }
  for (lane = 0; lane < lanes; ++lane) {
    if (shares[lane].empty()) shares[lane] = shares[lane % records];
    std::ranges::sort(shares[lane], {}, &RecordRun::first_position);
  }
  return shares;
}

std::unique_ptr<Ordering> merge_lanes(const Lanes& lanes, LaneOrders orderings,
                                      std::uint64_t even_room_bytes) {
  if (lanes.own == 1 && lanes.draws_of(0) == lanes.longest) return std::move(orderings[0]);
  if (lanes.own == 1) even_room_bytes = orderings[0]->even_room_bytes();
  return std::make_unique<MergedOrder>(lanes, std::move(orderings), even_room_bytes);
}

}  // namespace forebay
