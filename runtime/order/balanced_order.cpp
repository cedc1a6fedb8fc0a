#include <mutex>
#include <queue>

#include "runtime/order/allot.hpp"
#include "runtime/order/balance.hpp"
#include "runtime/order/intervals.hpp"
#include "runtime/order/permutation.hpp"

namespace forebay {
namespace {

using Kind = Balance::Kind;

// An epoch makes up for the ones before it in its era, so starting in it means counting through
// those. Whole sweeps fit.
constexpr std::uint64_t kEpochsInEra = 60;

enum BalancedPurpose : std::uint64_t { kSweeping, kTies, kLotCycle, kClassCycle, kDrawShuffle };

template <class... Labels>
std::uint64_t key_from(std::uint64_t key, Labels... labels) {
  ((key = derive_key(key, labels)), ...);
  return key;
}

// Of items that are sorted by `member`. Clang 14 cannot compile ranges::equal_range.
template <class Item>
std::span<Item> those_with(std::span<Item> items, std::uint32_t value, auto member) {
  return {std::ranges::lower_bound(items, value, {}, member),
          std::ranges::upper_bound(items, value, {}, member)};
}

struct Lane {
  const Index& index;
  const BlockLayout& layout;
  const Balance& balance;
  std::uint64_t number;
  std::uint64_t draws;
  std::uint64_t epoch_stride;  // Through the class cycle.
  std::uint64_t offset;  // Likewise. Spaced evenly, lanes cover it evenly in any run of batches.
  std::uint64_t seed;
  std::uint64_t visits = 0;

  [[nodiscard]] std::uint64_t first_draw_of(std::uint64_t sub_dataset) const {
    return scale(draws, sub_dataset, balance.sub_datasets);
  }
  [[nodiscard]] std::uint64_t sub_datasets_in_sweep() const {
    return balance.sub_datasets * balance.epochs_in_sweep;
  }
  [[nodiscard]] std::span<const Balance::Lot> lots_in(std::uint32_t block) const {
    return those_with(std::span(balance.lots), block, &Balance::Lot::block);
  }
  [[nodiscard]] std::size_t number_of(const Balance::Lot& lot) const {
    return &lot - balance.lots.data();
  }
};

// The draws of one class from one lot in one sub-dataset.
struct Grant {
  std::uint32_t class_number;
  std::uint32_t lot;
  std::uint64_t end;         // Counting through the class's draws in the sub-dataset.
  std::uint64_t end_in_lot;  // Likewise through the lot's, in the era.
  std::uint64_t visit;
};

// Offers a class's own blocks, the least drawn first.
class OwnBlocks {
 public:
  OwnBlocks(const Lane& lane, const Balance::Class& own, std::span<const std::uint64_t> drawn,
            std::uint64_t era)
      : lane_(lane),
        at_once_(own.blocks_at_once),
        drawn_(drawn),
        key_(key_from(lane.seed, kTies, era)) {
    const std::size_t first_lot = lane.number_of(lane.lots_in(own.first_block)[0]);
    for (std::uint64_t i = 0; i < own.blocks_in_lane; ++i)
      taken_.push_back(first_lot + i * lane.balance.lanes + lane.number);
  }

  void add_next(std::vector<std::uint32_t>& blocks) {
    for (const std::size_t lot : std::exchange(taken_, {}))
      waiting_.emplace(scale(drawn_[lot], 1U << 20U, lane_.balance.lots[lot].records),
                       derive_key(key_, lot), lot);
    for (; taken_.size() < at_once_; waiting_.pop()) {
      taken_.push_back(std::get<2>(waiting_.top()));
      blocks.push_back(lane_.balance.lots[taken_.back()].block);
    }
  }

 private:
  using Waiting = std::tuple<std::uint64_t, std::uint64_t, std::size_t>;  // Level, luck and lot.

  const Lane& lane_;
  std::size_t at_once_;
  std::span<const std::uint64_t> drawn_;
  std::uint64_t key_;
  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> waiting_;
  std::vector<std::size_t> taken_;
};

class BalancedEpoch final : public EpochOrder {
 public:
  // `drawn` is by lot, for the era so far. This epoch is added to it.
  BalancedEpoch(const Lane& lane, std::uint64_t epoch, std::span<std::uint64_t> drawn)
      : lane_(lane),
        balance_(lane.balance),
        epoch_(epoch),
        era_(epoch / kEpochsInEra),
        start_(static_cast<std::uint64_t>((__uint128_t{epoch} * lane.epoch_stride + lane.offset) %
                                          balance_.cycle.length())) {
    std::vector<OwnBlocks> own_blocks;
    for (const Balance::Class& own : balance_.classes) {
      if (own.kind == Kind::own) own_blocks.emplace_back(lane, own, drawn, era_);
    }
    std::vector<std::uint32_t> blocks;
    for (std::uint64_t sub_dataset = 0; sub_dataset < balance_.sub_datasets; ++sub_dataset) {
      blocks.clear();
      add_mixed_blocks(sub_dataset, blocks);
      for (OwnBlocks& own : own_blocks) own.add_next(blocks);
      std::ranges::sort(blocks, {}, [&](std::uint32_t block) {
        return std::pair(lane.layout.blocks()[block].first_offset, block);
      });
      first_grants_.push_back(grants_.size());
      grant(sub_dataset, blocks, drawn);
    }
    first_grants_.push_back(grants_.size());
  }

  [[nodiscard]] Visit visit(std::uint64_t number) const override {
    if (number >= first_streamed()) return streamed_[number - first_streamed()];
    // Those past the standing blocks only make every epoch's count the same.
    const std::vector<std::uint32_t>& standing = balance_.standing_blocks;
    return {number < standing.size() ? standing[number] : 0, 0, 0};
  }

  void draw(std::uint64_t first, std::span<Draw> draws) const override {
    for (Draw& draw : draws) draw = draw_one(first++);
    if ((first - draws.size()) / kItemsBetweenSheds != first / kItemsBetweenSheds)
      balance_.table.shed();
  }

 private:
  [[nodiscard]] std::uint64_t first_streamed() const { return lane_.visits - streamed_.size(); }
  [[nodiscard]] std::uint64_t turns_in(std::uint32_t number, std::uint64_t first,
                                       std::uint64_t end) const {
    return balance_.cycle.turns_in(number, start_ + first, start_ + end);
  }

  void add_mixed_blocks(std::uint64_t sub_dataset, std::vector<std::uint32_t>& blocks) const {
    const std::uint64_t count = balance_.mixed_blocks_in(lane_.number);
    if (count == 0) return;
    const Permutation sweep(
        count, key_from(lane_.seed, kSweeping, epoch_ / balance_.epochs_in_sweep, lane_.number));
    const std::uint64_t turn =
        epoch_ % balance_.epochs_in_sweep * balance_.sub_datasets + sub_dataset;
    const auto start_of = [&](std::uint64_t which) {
      return scale(balance_.mixed_visits_in(lane_.number), which, lane_.sub_datasets_in_sweep());
    };
    for (std::uint64_t i = start_of(turn); i < start_of(turn + 1); ++i)
      blocks.push_back(balance_.mixed_blocks[sweep(i % count) * balance_.lanes + lane_.number]);
  }

  void grant(std::uint64_t sub_dataset, std::span<const std::uint32_t> blocks,
             std::span<std::uint64_t> drawn) {
    const std::uint64_t first = lane_.first_draw_of(sub_dataset);
    const std::uint64_t end = lane_.first_draw_of(sub_dataset + 1);
    if (first == end) return;
    for (const std::uint32_t block : blocks) {
      for (const Balance::Lot& lot : lane_.lots_in(block))
        grants_.push_back({lot.class_number, static_cast<std::uint32_t>(lane_.number_of(lot)), 0, 0,
                           streamed_.size()});
      streamed_.push_back({block, first, end});
    }
    std::span<Grant> rest = std::span(grants_).subspan(first_grants_.back());
    std::ranges::stable_sort(rest, {}, &Grant::class_number);

    std::vector<Claimant> claimants;
    for (; !rest.empty(); rest = rest.subspan(claimants.size())) {
      const std::uint32_t number = rest[0].class_number;
      claimants.clear();
      for (const Grant& own : those_with(rest, number, &Grant::class_number))
        claimants.push_back({balance_.lots[own.lot].records, drawn[own.lot],
                             key_from(lane_.seed, kTies, era_, own.lot)});
      allot(claimants, turns_in(number, first, end));
      for (std::size_t i = 0; i < claimants.size(); ++i) {
        rest[i].end = (i == 0 ? 0 : rest[i - 1].end) + claimants[i].granted;
        rest[i].end_in_lot = drawn[rest[i].lot] += claimants[i].granted;
      }
    }
  }

  [[nodiscard]] Draw draw_one(std::uint64_t place) const {
    const std::uint32_t number = balance_.cycle.class_at(start_ + place);
    const Kind kind = balance_.classes[number].kind;
    if (kind == Kind::rare || kind == Kind::loose) return draw_at_hand(number, place);

    std::uint64_t sub_dataset = scale(place + 1, balance_.sub_datasets, lane_.draws);
    while (lane_.first_draw_of(sub_dataset) > place) --sub_dataset;
    const auto all = std::span(grants_)
                         .first(first_grants_[sub_dataset + 1])
                         .subspan(first_grants_[sub_dataset]);
    const auto grants = those_with(all, number, &Grant::class_number);
    if (grants.empty()) return draw_at_hand(number, place);

    const Permutation shuffle(grants.back().end, key_from(lane_.seed, kDrawShuffle, epoch_,
                                                          grants.back().lot, sub_dataset));
    const std::uint64_t turn = shuffle(turns_in(number, lane_.first_draw_of(sub_dataset), place));
    const Grant& from = *std::ranges::upper_bound(grants, turn, {}, &Grant::end);
    const Balance::Lot& lot = balance_.lots[from.lot];
    const std::uint64_t member =
        Permutation(lot.records, key_from(lane_.seed, kLotCycle, era_, from.lot))(
            (from.end_in_lot - (from.end - turn)) % lot.records);
    return {lane_.index.id_at(balance_.table.positions(number)[lot.first + member]),
            first_streamed() + from.visit, lot.block};
  }

  // From all of a class. An epoch takes the next stretch of a cycle through it, of which each lane
  // has a part, and goes over that as often as it must.
  [[nodiscard]] Draw draw_at_hand(std::uint32_t number, std::uint64_t place) const {
    const std::span<const std::uint32_t> positions = balance_.table.positions(number);
    const std::uint64_t lanes = balance_.lanes;
    const std::uint64_t stride =
        lanes *
        std::max<std::uint64_t>(
            1, scale(lane_.epoch_stride, balance_.cycle.turns_of(number), balance_.cycle.length()));
    const std::uint64_t stretch = std::min(stride, positions.size());
    const std::uint64_t first = scale(stretch, lane_.number, lanes);
    const std::uint64_t size =
        std::max<std::uint64_t>(1, scale(stretch, lane_.number + 1, lanes) - first);

    const std::uint64_t turn = turns_in(number, 0, place);
    const std::uint64_t pass = turn / size;
    const Permutation shuffle(
        std::min(size, turns_in(number, 0, lane_.draws) - pass * size),
        key_from(lane_.seed, kDrawShuffle, epoch_, number, pass, lane_.number));
    // Parts of unequal size must change hands.
    const bool is_dealt_anew = lanes > 1 && stretch == positions.size();
    const Permutation cycle(
        positions.size(), key_from(lane_.seed, kClassCycle, is_dealt_anew ? epoch_ : era_, number));
    const std::uint64_t member =
        cycle((epoch_ % kEpochsInEra * stride + first + shuffle(turn % size)) % positions.size());

    const std::uint64_t id = lane_.index.id_at(positions[member]);
    const Balance::Class& from = balance_.classes[number];
    if (from.kind != Kind::rare)
      return {id, Draw::kNoVisit, lane_.layout.block_at(lane_.index.extent(id).offset)};
    return {id, Draw::kNoVisit,
            balance_.first_rare_block + static_cast<std::uint32_t>(interval_of(
                                            balance_.rare_starts, from.first_rare + member))};
  }

  const Lane& lane_;
  const Balance& balance_;
  std::uint64_t epoch_;
  std::uint64_t era_;
  std::uint64_t start_;  // In the class cycle.
  std::vector<Visit> streamed_;
  std::vector<Grant> grants_;                // By sub-dataset, and then by class.
  std::vector<std::uint64_t> first_grants_;  // By sub-dataset, and one more.
};

class BalancedOrder final : public Ordering {
 public:
  explicit BalancedOrder(const Lane& lane) : lane_(lane) {
    const Balance& balance = lane.balance;
    const auto size_of = [&](std::uint64_t block) {
      return lane.layout.blocks()[block].size_bytes;
    };
    const std::uint64_t mixed = balance.mixed_visits_in(lane.number);
    lane_.visits = balance.standing_blocks.size() + divide_up(mixed, balance.epochs_in_sweep);
    if (mixed > 0)
      open_bytes_ = divide_up(mixed, lane.sub_datasets_in_sweep()) *
                    size_of(std::ranges::max(balance.mixed_blocks, {}, size_of));
    for (const Balance::Class& own : balance.classes) {
      std::uint64_t largest = 0;
      for (std::uint64_t i = 0; i < own.blocks_in_lane; ++i)
        largest = std::max(largest, size_of(own.first_block + i * balance.lanes + lane.number));
      open_bytes_ += own.blocks_at_once * largest;
      lane_.visits += own.blocks_at_once * balance.sub_datasets;
    }
    lane_.visits = std::max<std::uint64_t>(lane_.visits, 1);
  }

  [[nodiscard]] std::uint64_t visits_per_epoch() const override { return lane_.visits; }
  [[nodiscard]] std::uint64_t most_open_visits() const override { return lane_.visits; }
  [[nodiscard]] std::uint64_t most_open_bytes() const override { return open_bytes_; }

  [[nodiscard]] std::unique_ptr<EpochOrder> epoch(std::uint64_t number) const override {
    // A caller that finds the books taken counts afresh: the child of a fork must not wait here.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    Books fresh;
    Books& books = lock ? books_ : fresh;
    if (books.drawn.empty() || number < books.epoch ||
        number / kEpochsInEra != books.epoch / kEpochsInEra)
      books = {round_down(number, kEpochsInEra),
               std::vector<std::uint64_t>(lane_.balance.lots.size())};
    for (; books.epoch < number; ++books.epoch) BalancedEpoch(lane_, books.epoch, books.drawn);
    // On a copy, since the same epoch is often asked for again.
    std::vector<std::uint64_t> drawn = books.drawn;
    return std::make_unique<BalancedEpoch>(lane_, number, drawn);
  }

 private:
  struct Books {
    std::uint64_t epoch = 0;
    std::vector<std::uint64_t> drawn;  // By lot, before that epoch.
  };

  Lane lane_;
  std::uint64_t open_bytes_ = 0;
  mutable std::mutex mutex_;
  mutable Books books_;
};

}  // namespace

std::unique_ptr<Ordering> make_balanced_order(const Index& index, const BlockLayout& layout,
                                              const Balance& balance, const Lanes& lanes,
                                              std::uint64_t lane, std::uint64_t seed) {
  const std::uint64_t number = lanes.first + lane;
  return std::make_unique<BalancedOrder>(
      Lane{index, layout, balance, number, std::max<std::uint64_t>(1, lanes.draws_of(lane)),
           lanes.longest, scale(balance.cycle.length(), number, lanes.total), seed});
}

}  // namespace forebay
