#include <mutex>
#include <queue>

#include "runtime/order/balanced/allot.hpp"
#include "runtime/order/balanced/class_plan.hpp"
#include "runtime/order/order.hpp"
#include "runtime/order/permutation.hpp"

namespace forebay {
namespace {

using Kind = ClassPlan::Kind;

// An epoch makes up for what the earlier epochs of its era drew too seldom, so to start in the
// middle means to replay those epochs. An era holds whole sweeps.
constexpr std::uint64_t kEpochsInEra = 60;

enum BalancedPurpose : std::uint64_t { kSweeping, kTies, kSegmentCycle, kClassCycle, kDrawShuffle };

template <class... Labels>
std::uint64_t key_from(std::uint64_t key, Labels... labels) {
  ((key = derive_key(key, labels)), ...);
  return key;
}

// The items whose `member` is `value`; they are sorted by it. Clang 14 cannot compile
// ranges::equal_range.
template <class Item>
std::span<Item> those_with(std::span<Item> items, std::uint32_t value, auto member) {
  return {std::ranges::lower_bound(items, value, {}, member),
          std::ranges::upper_bound(items, value, {}, member)};
}

struct Lane {
  const Index& index;
  const BlockLayout& layout;
  const ClassPlan& plan;
  std::uint64_t number;
  std::uint64_t draws;
  std::uint64_t epoch_stride;  // Through the class cycle.
  std::uint64_t offset;  // Likewise. Spaced evenly, lanes cover it evenly in any run of batches.
  std::uint64_t seed;
  std::uint64_t visits = 0;

  [[nodiscard]] std::uint64_t first_draw_of(std::uint64_t sub_dataset) const {
    return scale(draws, sub_dataset, plan.sub_datasets);
  }
  [[nodiscard]] std::uint64_t sub_datasets_in_sweep() const {
    return plan.sub_datasets * plan.epochs_in_sweep;
  }
  [[nodiscard]] std::span<const ClassPlan::Segment> segments_in(BlockId block) const {
    return those_with(std::span(plan.segments), block, &ClassPlan::Segment::block);
  }
  [[nodiscard]] std::size_t number_of(const ClassPlan::Segment& segment) const {
    return &segment - plan.segments.data();
  }
};

// The draws of one class from one segment in one sub-dataset.
struct Quota {
  std::uint32_t class_number;
  std::uint32_t segment;
  std::uint64_t end;             // Counting through the class's draws in the sub-dataset.
  std::uint64_t end_in_segment;  // Likewise through the segment's, in the era.
  std::uint64_t visit;
};

// Offers a class's own blocks, the least drawn first.
class OwnBlocks {
 public:
  OwnBlocks(const Lane& lane, const ClassPlan::Class& own, std::span<const std::uint64_t> drawn,
            std::uint64_t era)
      : lane_(lane),
        at_once_(own.blocks_at_once),
        drawn_(drawn),
        key_(key_from(lane.seed, kTies, era)) {
    const std::size_t first_segment = lane.number_of(lane.segments_in(own.first_block)[0]);
    for (std::uint64_t i = 0; i < own.blocks_in_lane; ++i)
      taken_.push_back(first_segment + i * lane.plan.lanes + lane.number);
  }

  void add_next(std::vector<BlockId>& blocks) {
    for (const std::size_t segment : std::exchange(taken_, {}))
      waiting_.emplace(scale(drawn_[segment], 1U << 20U, lane_.plan.segments[segment].records),
                       derive_key(key_, segment), segment);
    for (; taken_.size() < at_once_; waiting_.pop()) {
      taken_.push_back(std::get<2>(waiting_.top()));
      blocks.push_back(lane_.plan.segments[taken_.back()].block);
    }
  }

 private:
  using Waiting =
      std::tuple<std::uint64_t, std::uint64_t, std::size_t>;  // Level, seed and segment.

  const Lane& lane_;
  std::size_t at_once_;
  std::span<const std::uint64_t> drawn_;
  std::uint64_t key_;
  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> waiting_;
  std::vector<std::size_t> taken_;
};

class BalancedEpoch final : public EpochOrder {
 public:
  // `drawn` is by segment, for the era so far. This epoch is added to it.
  BalancedEpoch(const Lane& lane, std::uint64_t epoch, std::span<std::uint64_t> drawn)
      : lane_(lane),
        plan_(lane.plan),
        epoch_(epoch),
        era_(epoch / kEpochsInEra),
        start_(static_cast<std::uint64_t>((__uint128_t{epoch} * lane.epoch_stride + lane.offset) %
                                          plan_.cycle.length())) {
    std::vector<OwnBlocks> own_blocks;
    for (const ClassPlan::Class& own : plan_.classes) {
      if (own.kind == Kind::own) own_blocks.emplace_back(lane, own, drawn, era_);
    }
    std::vector<BlockId> blocks;
    for (std::uint64_t sub_dataset = 0; sub_dataset < plan_.sub_datasets; ++sub_dataset) {
      blocks.clear();
      add_mixed_blocks(sub_dataset, blocks);
      for (OwnBlocks& own : own_blocks) own.add_next(blocks);
      std::ranges::sort(blocks, {}, [&](BlockId block) {
        return std::pair(lane.layout[block].first_offset, block);
      });
      first_quotas_.push_back(quotas_.size());
      set_quotas(sub_dataset, blocks, drawn);
    }
    first_quotas_.push_back(quotas_.size());
  }

  [[nodiscard]] Visit visit(std::uint64_t number) const override {
    if (number >= first_streamed()) return streamed_[number - first_streamed()];
    // Any further preloads are fillers, so that every epoch has as many visits.
    const std::vector<BlockId>& preloaded = plan_.preloaded_blocks;
    return {number < preloaded.size() ? preloaded[number] : BlockId{}, 0, 0};
  }

  void draw(std::uint64_t first, std::span<Draw> draws) const override {
    for (Draw& draw : draws) draw = draw_one(first++);
    if ((first - draws.size()) / kItemsBetweenDrops != first / kItemsBetweenDrops)
      plan_.table.drop_pages();
  }

 private:
  [[nodiscard]] std::uint64_t first_streamed() const { return lane_.visits - streamed_.size(); }
  [[nodiscard]] std::uint64_t turns_in(std::uint32_t number, std::uint64_t first,
                                       std::uint64_t end) const {
    return plan_.cycle.turns_in(number, start_ + first, start_ + end);
  }

  void add_mixed_blocks(std::uint64_t sub_dataset, std::vector<BlockId>& blocks) const {
    const std::uint64_t count = plan_.mixed_blocks_in(lane_.number);
    if (count == 0) return;
    const Permutation sweep(
        count, key_from(lane_.seed, kSweeping, epoch_ / plan_.epochs_in_sweep, lane_.number));
    const std::uint64_t turn = epoch_ % plan_.epochs_in_sweep * plan_.sub_datasets + sub_dataset;
    const auto start_of = [&](std::uint64_t which) {
      return scale(plan_.mixed_visits_in(lane_.number), which, lane_.sub_datasets_in_sweep());
    };
    for (std::uint64_t i = start_of(turn); i < start_of(turn + 1); ++i)
      blocks.push_back(plan_.mixed_blocks[sweep(i % count) * plan_.lanes + lane_.number]);
  }

  void set_quotas(std::uint64_t sub_dataset, std::span<const BlockId> blocks,
                  std::span<std::uint64_t> drawn) {
    const std::uint64_t first = lane_.first_draw_of(sub_dataset);
    const std::uint64_t end = lane_.first_draw_of(sub_dataset + 1);
    if (first == end) return;
    for (const BlockId block : blocks) {
      for (const ClassPlan::Segment& segment : lane_.segments_in(block))
        quotas_.push_back({segment.class_number,
                           static_cast<std::uint32_t>(lane_.number_of(segment)), 0, 0,
                           streamed_.size()});
      streamed_.push_back({block, first, end});
    }
    std::span<Quota> rest = std::span(quotas_).subspan(first_quotas_.back());
    std::ranges::stable_sort(rest, {}, &Quota::class_number);

    std::vector<Claimant> claimants;
    for (; !rest.empty(); rest = rest.subspan(claimants.size())) {
      const std::uint32_t number = rest[0].class_number;
      claimants.clear();
      for (const Quota& own : those_with(rest, number, &Quota::class_number))
        claimants.push_back({plan_.segments[own.segment].records, drawn[own.segment],
                             key_from(lane_.seed, kTies, era_, own.segment)});
      allot(claimants, turns_in(number, first, end));
      for (std::size_t i = 0; i < claimants.size(); ++i) {
        rest[i].end = (i == 0 ? 0 : rest[i - 1].end) + claimants[i].granted;
        rest[i].end_in_segment = drawn[rest[i].segment] += claimants[i].granted;
      }
    }
  }

  [[nodiscard]] Draw draw_one(std::uint64_t place) const {
    const std::uint32_t number = plan_.cycle.class_at(start_ + place);
    const Kind kind = plan_.classes[number].kind;
    if (kind == Kind::rare || kind == Kind::scattered) return draw_preloaded(number, place);

    std::uint64_t sub_dataset = scale(place + 1, plan_.sub_datasets, lane_.draws);
    while (lane_.first_draw_of(sub_dataset) > place) --sub_dataset;
    const auto all = std::span(quotas_)
                         .first(first_quotas_[sub_dataset + 1])
                         .subspan(first_quotas_[sub_dataset]);
    const auto quotas = those_with(all, number, &Quota::class_number);
    if (quotas.empty()) return draw_preloaded(number, place);

    const Permutation shuffle(quotas.back().end, key_from(lane_.seed, kDrawShuffle, epoch_,
                                                          quotas.back().segment, sub_dataset));
    const std::uint64_t turn = shuffle(turns_in(number, lane_.first_draw_of(sub_dataset), place));
    const Quota& from = *std::ranges::upper_bound(quotas, turn, {}, &Quota::end);
    const ClassPlan::Segment& segment = plan_.segments[from.segment];
    const std::uint64_t member =
        Permutation(segment.records, key_from(lane_.seed, kSegmentCycle, era_, from.segment))(
            (from.end_in_segment - (from.end - turn)) % segment.records);
    return {lane_.index.id_at(Position{plan_.table.positions(number)[segment.first + member]}),
            first_streamed() + from.visit, segment.block};
  }

  // Draws from all of a class's records. Each epoch takes the next stretch of a shuffled cycle
  // through them. Each lane has a part of that stretch, and repeats the part as often as it must.
  [[nodiscard]] Draw draw_preloaded(std::uint32_t number, std::uint64_t place) const {
    const std::span<const std::uint32_t> positions = plan_.table.positions(number);
    const std::uint64_t lanes = plan_.lanes;
    const std::uint64_t stride =
        lanes * std::max<std::uint64_t>(1, scale(lane_.epoch_stride, plan_.cycle.turns_of(number),
                                                 plan_.cycle.length()));
    const std::uint64_t stretch = std::min(stride, positions.size());
    const std::uint64_t first = scale(stretch, lane_.number, lanes);
    const std::uint64_t size =
        std::max<std::uint64_t>(1, scale(stretch, lane_.number + 1, lanes) - first);

    const std::uint64_t turn = turns_in(number, 0, place);
    const std::uint64_t pass = turn / size;
    const Permutation shuffle(
        std::min(size, turns_in(number, 0, lane_.draws) - pass * size),
        key_from(lane_.seed, kDrawShuffle, epoch_, number, pass, lane_.number));
    // The lanes' parts differ in size, so a class that is drawn whole is dealt anew in each epoch.
    const bool is_dealt_anew = lanes > 1 && stretch == positions.size();
    const Permutation cycle(
        positions.size(), key_from(lane_.seed, kClassCycle, is_dealt_anew ? epoch_ : era_, number));
    const std::uint64_t member =
        cycle((epoch_ % kEpochsInEra * stride + first + shuffle(turn % size)) % positions.size());

    const RecordId id = lane_.index.id_at(Position{positions[member]});
    const ClassPlan::Class& from = plan_.classes[number];
    if (from.kind != Kind::rare)
      return {id, Draw::kNoVisit, lane_.layout.block_at(lane_.index.extent(id).offset)};
    return {
        id, Draw::kNoVisit,
        BlockId(plan_.first_rare_block + interval_of(plan_.rare_starts, from.first_rare + member))};
  }

  const Lane& lane_;
  const ClassPlan& plan_;
  std::uint64_t epoch_;
  std::uint64_t era_;
  std::uint64_t start_;  // In the class cycle.
  std::vector<Visit> streamed_;
  std::vector<Quota> quotas_;                // By sub-dataset, and then by class.
  std::vector<std::uint64_t> first_quotas_;  // By sub-dataset, and one more.
};

class BalancedOrder final : public Ordering {
 public:
  explicit BalancedOrder(const Lane& lane) : lane_(lane) {
    const ClassPlan& plan = lane.plan;
    const auto size_of = [&](std::uint64_t block) {
      return lane.layout.blocks()[block].cached_bytes;
    };
    const std::uint64_t mixed = plan.mixed_visits_in(lane.number);
    lane_.visits = plan.preloaded_blocks.size() + divide_up(mixed, plan.epochs_in_sweep);
    if (mixed > 0)
      open_bytes_ = divide_up(mixed, lane.sub_datasets_in_sweep()) *
                    size_of(std::ranges::max(plan.mixed_blocks, {}, size_of));
    for (const ClassPlan::Class& own : plan.classes) {
      std::uint64_t largest = 0;
      for (std::uint64_t i = 0; i < own.blocks_in_lane; ++i)
        largest = std::max(largest, size_of(own.first_block + i * plan.lanes + lane.number));
      open_bytes_ += own.blocks_at_once * largest;
      lane_.visits += own.blocks_at_once * plan.sub_datasets;
    }
    lane_.visits = std::max<std::uint64_t>(lane_.visits, 1);
  }

  [[nodiscard]] std::uint64_t visits_per_epoch() const override { return lane_.visits; }
  [[nodiscard]] std::uint64_t most_open_visits() const override { return lane_.visits; }
  [[nodiscard]] std::uint64_t most_open_bytes() const override { return open_bytes_; }

  [[nodiscard]] std::unique_ptr<EpochOrder> epoch(std::uint64_t number) const override {
    // A caller that finds the history locked replays its own: the child of a fork must not wait
    // here.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    History fresh;
    History& history = lock ? history_ : fresh;
    if (history.drawn.empty() || number < history.epoch ||
        number / kEpochsInEra != history.epoch / kEpochsInEra)
      history = {round_down(number, kEpochsInEra),
                 std::vector<std::uint64_t>(lane_.plan.segments.size())};
    for (; history.epoch < number; ++history.epoch)
      BalancedEpoch(lane_, history.epoch, history.drawn);
    // On a copy, since the same epoch is often asked for again.
    std::vector<std::uint64_t> drawn = history.drawn;
    return std::make_unique<BalancedEpoch>(lane_, number, drawn);
  }

 private:
  struct History {
    std::uint64_t epoch = 0;
    std::vector<std::uint64_t> drawn;  // By segment, before that epoch.
  };

  Lane lane_;
  std::uint64_t open_bytes_ = 0;
  mutable std::mutex mutex_;
  mutable History history_;
};

}  // namespace

std::unique_ptr<Ordering> make_balanced_order(const Index& index, const BlockLayout& layout,
                                              const ClassPlan& plan, const Lanes& lanes,
                                              std::uint64_t lane, std::uint64_t seed) {
  const std::uint64_t number = lanes.first + lane;
  return std::make_unique<BalancedOrder>(
      Lane{index, layout, plan, number, std::max<std::uint64_t>(1, lanes.draws_of(lane)),
           lanes.longest, scale(plan.cycle.length(), number, lanes.total), seed});
}

}  // namespace forebay
