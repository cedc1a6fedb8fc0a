#include <numeric>

#include "runtime/order/order.hpp"

namespace forebay {
namespace {

// Spreads the datasets' draws evenly over a lane's epoch. The first takes its share of all places,
// the second its share of the rest, and so on.
class Interleaving {
 public:
  explicit Interleaving(const MixedLane& lane) {
    std::uint64_t rest = lane.draws;
    for (const MixedLane::Member& member : lane.members) {
      // Lanes are out of step, so that even batches with one draw of each are mixed.
      steps_.push_back({member.draws, rest, scale(rest, lane.number, lane.lanes)});
      rest -= member.draws;
    }
  }

  // How many of the epoch's first `draws` are the member's.
  [[nodiscard]] std::uint64_t count(std::size_t member, std::uint64_t draws) const {
    for (const Step& step : std::span(steps_).first(member)) draws -= step.count(draws);
    return steps_[member].count(draws);
  }
  [[nodiscard]] std::size_t member_at(std::uint64_t draw) const {
    std::size_t member = 0;
    for (; steps_[member].count(draw + 1) == steps_[member].count(draw); ++member)
      draw -= steps_[member].count(draw);
    return member;
  }
  // The number in the epoch of the member's own draw `own`.
  [[nodiscard]] std::uint64_t place_of(std::size_t member, std::uint64_t own) const {
    std::uint64_t low = 0;
    for (std::uint64_t high = steps_[0].places; low < high;) {
      const std::uint64_t middle = std::midpoint(low, high);
      count(member, middle + 1) > own ? high = middle : low = middle + 1;
    }
    return low;
  }

 private:
  struct Step {
    [[nodiscard]] std::uint64_t count(std::uint64_t first_places) const {
      return taken == 0
                 ? 0
                 : static_cast<std::uint64_t>((__uint128_t{first_places} * taken + phase) / places);
    }

    std::uint64_t taken;
    std::uint64_t places;
    std::uint64_t phase;
  };

  std::vector<Step> steps_;
};

class MixedEpoch final : public EpochOrder {
 public:
  MixedEpoch(const MixedLane& lane, std::uint64_t epoch, std::uint64_t visits)
      : interleaving_(lane), passes_(lane.members.size()) {
    std::vector<std::pair<Visit, std::uint64_t*>> all;
    for (std::size_t member = 0; member < passes_.size(); ++member) {
      start_passes(lane.members[member], epoch, passes_[member]);
      for (Pass& pass : passes_[member]) {
        for (std::uint64_t number = 0; number < pass.visits.size(); ++number) {
          const Visit own = pass.order->visit(number);
          const std::uint64_t first = std::max(own.first_draw, pass.first);
          const std::uint64_t end = std::min(own.end_draw, pass.end);
          if (first >= end) continue;
          const auto place_of = [&](std::uint64_t draw) {
            return interleaving_.place_of(member, pass.before + draw - pass.first);
          };
          all.push_back(
              {{own.block, place_of(first), place_of(end - 1) + 1}, &pass.visits[number]});
        }
      }
    }
    std::ranges::stable_sort(all, {}, [](const auto& visit) { return visit.first.first_draw; });
    visits_.assign(visits - all.size(), {Visit::kNoBlock, 0, 0});
    for (const auto& [visit, number] : all) {
      *number = visits_.size();
      visits_.push_back(visit);
    }
  }

  [[nodiscard]] Visit visit(std::uint64_t number) const override { return visits_[number]; }

  void draw(std::uint64_t first, std::span<Draw> draws) const override {
    std::vector<Draw> by_member(draws.size());
    std::vector<const Draw*> next(passes_.size());
    for (std::size_t member = 0, done = 0; member < passes_.size(); ++member) {
      const std::uint64_t own = interleaving_.count(member, first);
      const std::uint64_t count = interleaving_.count(member, first + draws.size()) - own;
      next[member] = by_member.data() + done;
      draw_from(passes_[member], own,
                std::span(by_member).subspan(std::exchange(done, done + count), count));
    }
    for (Draw& draw : draws) draw = *next[interleaving_.member_at(first++)]++;
  }

 private:
  // Draws [first, end) of one of a member's own epochs.
  struct Pass {
    std::unique_ptr<EpochOrder> order;
    std::uint64_t first;
    std::uint64_t end;
    std::uint64_t before;               // The member's draws in the earlier passes.
    std::vector<std::uint64_t> visits;  // The new number of each.
  };

  // A member goes on where the last epoch left it, so it repeats no record before it has shown all.
  static void start_passes(const MixedLane::Member& member, std::uint64_t epoch,
                           std::vector<Pass>& passes) {
    const __uint128_t start = __uint128_t{epoch} * member.draws;
    for (std::uint64_t before = 0; before < member.draws;) {
      const auto first = static_cast<std::uint64_t>((start + before) % member.pass_draws);
      const std::uint64_t count = std::min(member.pass_draws - first, member.draws - before);
      passes.push_back(
          {member.ordering->epoch(static_cast<std::uint64_t>((start + before) / member.pass_draws)),
           first, first + count, before,
           std::vector<std::uint64_t>(member.ordering->visits_per_epoch())});
      before += count;
    }
  }

  static void draw_from(std::span<const Pass> passes, std::uint64_t own, std::span<Draw> draws) {
    while (!draws.empty()) {
      const Pass& pass = *(std::ranges::upper_bound(passes, own, {}, &Pass::before) - 1);
      const std::uint64_t first = pass.first + own - pass.before;
      const std::span<Draw> some = draws.first(std::min(draws.size(), pass.end - first));
      pass.order->draw(first, some);
      for (Draw& draw : some) {
        if (draw.visit != Draw::kNoVisit) draw.visit = pass.visits[draw.visit];
      }
      own += some.size();
      draws = draws.subspan(some.size());
    }
  }

  Interleaving interleaving_;
  std::vector<std::vector<Pass>> passes_;  // By member.
  std::vector<Visit> visits_;
};

class MixedOrder final : public Ordering {
 public:
  explicit MixedOrder(MixedLane lane) : lane_(std::move(lane)) {
    for (const MixedLane::Member& member : lane_.members) {
      const Ordering& own = *member.ordering;
      visits_ += (divide_up(member.draws, member.pass_draws) + 1) * own.visits_per_epoch();
      open_bytes_ += own.even_room_bytes() > 0 ? own.most_open_bytes()
                                               : lane_.room_bytes * own.most_open_visits();
    }
  }

  [[nodiscard]] std::uint64_t visits_per_epoch() const override { return visits_; }
  [[nodiscard]] std::uint64_t most_open_visits() const override { return visits_; }
  [[nodiscard]] std::uint64_t most_open_bytes() const override { return open_bytes_; }
  [[nodiscard]] std::uint64_t even_room_bytes() const override { return lane_.room_bytes; }
  [[nodiscard]] std::unique_ptr<EpochOrder> epoch(std::uint64_t number) const override {
    return std::make_unique<MixedEpoch>(lane_, number, visits_);
  }

 private:
  MixedLane lane_;
  std::uint64_t visits_ = 0;
  std::uint64_t open_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Ordering> make_mixed_order(MixedLane lane) {
  return std::make_unique<MixedOrder>(std::move(lane));
}

}  // namespace forebay
