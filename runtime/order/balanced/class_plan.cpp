#include "runtime/order/balanced/class_plan.hpp"

#include <cmath>
#include <numbers>

#include "runtime/order/order_kind.hpp"

namespace forebay {
namespace {

using Kind = ClassPlan::Kind;

// A class's own blocks must be worth their entries in the tables.
constexpr std::uint64_t kSmallestOwnBytes = 16 * kKiB;
// The share of sub-datasets that may lack a mixed class. Its records are then read singly.
constexpr double kMostAbsence = 0.05;
// So that ten epochs hold three sweeps.
constexpr std::uint64_t kMostEpochsInSweep = 3;
constexpr double kMarginOverChance = 1.015;
// With fewer records in each lane, dealing them for good would favour some.
constexpr std::uint64_t kFewestToDeal = 16;

double as_real(std::uint64_t count) { return static_cast<double>(count); }

// By multiplying, as std::pow may differ between machines.
double power(double base, std::uint64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
  return result;
}

// How a class lies in the file, and how much it is wanted.
struct ClassStats {
  std::uint64_t records = 0;
  std::uint64_t draws = 0;  // In an epoch, without repeats.
  std::uint64_t stored_bytes = 0;
  std::uint64_t extra_bytes = 0;
  std::uint64_t seeks = 0;
  double share_of_blocks = 0;  // The share of blocks that hold it, weighted by its records.

  [[nodiscard]] std::uint64_t record_bytes() const { return divide_up(extra_bytes, records); }
  [[nodiscard]] std::uint64_t shown() const { return std::min(records, draws); }
  [[nodiscard]] double shown_by_chance() const {
    return as_real(records) * (1 - power(1 - 1 / as_real(records), draws));
  }
  // The lesser of its draws and of the records that come by, which vary between sub-datasets.
  [[nodiscard]] double shown_if_mixed(std::uint64_t epochs_in_sweep,
                                      std::uint64_t sub_datasets) const {
    const double coming = as_real(records) / as_real(epochs_in_sweep);
    const double gap = coming - as_real(draws);
    return (coming + as_real(draws) -
            std::sqrt(gap * gap + 2 / std::numbers::pi * coming * as_real(sub_datasets))) /
           2;
  }
  [[nodiscard]] bool is_cheap_to_read_alone() const {
    return (seeks - 1) * 2 * kBytesWorthASeek <= extra_bytes &&
           extra_bytes <= stored_bytes * 3 / 2 + 2 * kPageBytes;
  }
  [[nodiscard]] bool is_in_most_sets_of(std::uint64_t blocks) const {
    return power(1 - share_of_blocks, blocks) <= kMostAbsence;
  }
};

class ClassPlanner {
 public:
  ClassPlanner(ClassPlan& plan, const Index& index, BlockLayout& layout, const OrderSpec& spec)
      : plan_(plan), table_(plan.table), index_(index), layout_(layout), spec_(spec) {}

  void run() {
    for (std::uint32_t number = 0; number < table_.size(); ++number) {
      stats_.push_back(measure(number));
      if (plan_.cycle.turns_of(number) > 0) most_drawn_first_.push_back(number);
    }
    std::ranges::stable_sort(most_drawn_first_, std::greater(), [&](std::uint32_t number) {
      return as_real(plan_.cycle.turns_of(number)) / as_real(stats_[number].records);
    });
    choose_kinds();
    choose_sweep();
    share_among_own();
    add_rare_blocks();
    list_file_blocks();
    count_sub_datasets();
    for (const std::uint32_t number : classes_of(Kind::own)) add_own_blocks(number);
    table_.drop_pages();
    index_.drop_pages();
  }

 private:
  void count_lookups(std::uint64_t count) {
    if ((lookups_ += count) < kItemsBetweenDrops) return;
    lookups_ = 0;
    table_.drop_pages();
    index_.drop_pages();
  }

  [[nodiscard]] Extent extent_at(std::uint64_t position) {
    count_lookups(1);
    return index_.extent_at(Position{position});
  }

  [[nodiscard]] std::vector<std::uint32_t> classes_of(Kind kind) const {
    std::vector<std::uint32_t> numbers;
    std::ranges::copy_if(most_drawn_first_, std::back_inserter(numbers),
                         [&](std::uint32_t number) { return plan_.classes[number].kind == kind; });
    return numbers;
  }

  // Calls visit(segment) for each file block that the class is in.
  template <class Visit>
  void each_segment(std::uint32_t number, Visit visit) {
    const std::span<const std::uint32_t> positions = table_.positions(number);
    for (auto next = positions.begin(); next != positions.end();) {
      const BlockId block = layout_.block_at(extent_at(*next).offset);
      const Block& holder = layout_[block];
      const auto end =
          std::lower_bound(next, positions.end(), holder.first_position + holder.records);
      visit(ClassPlan::Segment{block, number, static_cast<std::uint32_t>(next - positions.begin()),
                               static_cast<std::uint32_t>(end - next)});
      next = end;
    }
  }

  ClassStats measure(std::uint32_t number) {
    ClassStats stats{
        .records = table_.positions(number).size(),
        .draws = divide_up(index_.records() * plan_.cycle.turns_of(number), plan_.cycle.length())};
    std::optional<std::uint64_t> end;
    for (const std::uint32_t position : table_.positions(number)) {
      const Extent record = extent_at(position);
      const Growth growth(std::exchange(end, record.pages().end()), record);
      stats.stored_bytes += record.size;
      stats.extra_bytes += growth.bytes;
      stats.seeks += growth.seeks ? 1 : 0;
    }
    double squares = 0;
    each_segment(number, [&](const ClassPlan::Segment& segment) {
      squares += as_real(segment.records) * segment.records;
    });
    stats.share_of_blocks = as_real(stats.records) * as_real(stats.records) / squares /
                            as_real(layout_.file_blocks().size());
    return stats;
  }

  void make_rare(std::uint32_t number) {
    plan_.classes[number].kind = Kind::rare;
    rare_room_ -= stats_[number].extra_bytes;
  }

  void choose_kinds() {
    for (const std::uint32_t number : most_drawn_first_) {
      const ClassStats& stats = stats_[number];
      Kind& kind = plan_.classes[number].kind;
      if (plan_.lanes > 1 && stats.records < kFewestToDeal * plan_.lanes) {
        kind = Kind::scattered;
      } else {
        kind = stats.is_in_most_sets_of(most_mixed_) && !stats.is_cheap_to_read_alone()
                   ? Kind::mixed
                   : Kind::own;
      }
      const bool wants_to_stay =
          kind == Kind::scattered || (kind == Kind::own && stats.draws >= stats.records);
      if (wants_to_stay && stats.extra_bytes <= rare_room_) make_rare(number);
    }
  }

  // An epoch must show more records than independent draws would. A slower sweep reads less, but
  // for that more of the mixed classes must be rare, and they take the place of cached blocks.
  void choose_sweep() {
    const std::vector<std::uint32_t> mixed = classes_of(Kind::mixed);
    if (mixed.empty()) return;
    std::uint64_t least_bytes = left_after(layout_.source_bytes(), rare_room_);
    std::size_t best_count = 0;
    for (std::uint64_t epochs = 2; epochs <= kMostEpochsInSweep; ++epochs) {
      const std::uint64_t sub_datasets =
          divide_up(layout_.file_blocks().size(), most_mixed_ * epochs);
      const auto shown_of = [&](std::uint32_t number) {
        const Kind kind = plan_.classes[number].kind;
        if (kind == Kind::mixed) return stats_[number].shown_if_mixed(epochs, sub_datasets);
        return as_real(stats_[number].shown()) * (kind == Kind::own ? 0.9 : 1);
      };
      double surplus = 0;
      for (const std::uint32_t number : most_drawn_first_)
        surplus += shown_of(number) - kMarginOverChance * stats_[number].shown_by_chance();
      std::size_t count = 0;
      std::uint64_t bytes = 0;
      for (; surplus < 0 && count < mixed.size(); ++count) {
        surplus += as_real(stats_[mixed[count]].shown()) - shown_of(mixed[count]);
        bytes += stats_[mixed[count]].extra_bytes;
      }
      const std::uint64_t read_bytes =
          left_after(layout_.source_bytes() + bytes, rare_room_) / epochs;
      if (surplus < 0 || bytes > rare_room_ || read_bytes >= least_bytes) continue;
      least_bytes = read_bytes;
      best_count = count;
      plan_.epochs_in_sweep = epochs;
    }
    for (const std::uint32_t number : std::span(mixed).first(best_count)) make_rare(number);
  }

  void share_among_own() {
    const std::vector<std::uint32_t> own = classes_of(Kind::own);
    own_bytes_ = spec_.sub_dataset_bytes / (classes_of(Kind::mixed).empty() ? 1 : 4) /
                 std::max<std::size_t>(1, own.size());
    for (const std::uint32_t number : own) {
      if (own_bytes_ < std::max(kSmallestOwnBytes, stats_[number].record_bytes()))
        plan_.classes[number].kind = Kind::scattered;
    }
  }

  void add_rare_blocks() {
    plan_.first_rare_block = static_cast<std::uint32_t>(layout_.size());
    std::vector<BlockLayout::Positions> records;  // Of the open block.
    std::uint64_t added = 0;
    std::uint64_t bytes = 0;
    const auto end_block = [&] {
      if (!records.empty()) plan_.preloaded_blocks.push_back(add_block(std::exchange(records, {})));
      bytes = 0;
    };
    for (const std::uint32_t number : classes_of(Kind::rare)) {
      plan_.classes[number].first_rare = added;
      const std::uint64_t each = stats_[number].record_bytes();
      for (BlockLayout::Positions rest = table_.positions(number); !rest.empty();) {
        if (bytes + each > layout_.block_bytes()) end_block();
        if (records.empty()) plan_.rare_starts.push_back(added);
        const std::uint64_t count =
            std::clamp<std::uint64_t>((layout_.block_bytes() - bytes) / each, 1, rest.size());
        records.push_back(rest.first(count));
        rest = rest.subspan(count);
        bytes += count * each;
        added += count;
      }
    }
    end_block();
  }

  BlockId add_block(std::vector<BlockLayout::Positions> records) {
    const BlockId block = layout_.add_extra(index_, std::move(records));
    count_lookups(layout_[block].records);
    return block;
  }

  void list_file_blocks() {
    std::vector<bool> is_scattered(layout_.file_blocks().size());
    for (const std::uint32_t number : classes_of(Kind::scattered))
      each_segment(number,
                   [&](const ClassPlan::Segment& segment) { is_scattered[segment.block] = true; });
    for (BlockId block{}; block < is_scattered.size(); ++block) {
      if (is_scattered[block]) plan_.preloaded_blocks.push_back(block);
    }

    std::vector<BlockId>& blocks = plan_.mixed_blocks;
    std::uint64_t& fewest = plan_.fewest_mixed_blocks;
    for (const std::uint32_t number : classes_of(Kind::mixed)) {
      each_segment(number,
                   [&](const ClassPlan::Segment& segment) { plan_.segments.push_back(segment); });
      while (!stats_[number].is_in_most_sets_of(fewest)) ++fewest;
    }
    std::ranges::stable_sort(plan_.segments, {}, &ClassPlan::Segment::block);
    for (const ClassPlan::Segment& segment : plan_.segments) {
      if (blocks.empty() || blocks.back() != segment.block) blocks.push_back(segment.block);
    }
    fewest = std::min(fewest, blocks.size() / plan_.lanes);
  }

  void count_sub_datasets() {
    std::uint64_t& count = plan_.sub_datasets;
    if (!plan_.mixed_blocks.empty())
      count = divide_up(plan_.mixed_blocks_in(0), most_mixed_ * plan_.epochs_in_sweep);
    for (const std::uint32_t number : classes_of(Kind::own)) {
      const ClassStats& stats = stats_[number];
      count = std::max(count, divide_up(divide_up(stats.shown(), plan_.lanes),
                                        own_bytes_ / stats.record_bytes()));
    }
  }

  // Cuts a class into blocks of such a size that a sub-dataset draws each of their records about
  // once, or more often if the class has more draws than records.
  void add_own_blocks(std::uint32_t number) {
    const ClassStats& stats = stats_[number];
    const std::uint64_t shares = plan_.lanes * plan_.sub_datasets;
    // A record that is left over would wait for its block's next turn.
    const bool rounds_down = stats.draws < stats.records && stats.draws >= 8 * shares;
    const std::uint64_t at_once =
        rounds_down ? (stats.draws - 1) / shares : divide_up(stats.shown(), shares);
    const std::uint64_t blocks_at_once =
        std::min(at_once, divide_up(at_once * stats.record_bytes(), layout_.block_bytes()));
    const std::uint64_t in_lane =
        std::min(stats.records / plan_.lanes,
                 divide_up(stats.records, plan_.lanes * (at_once / blocks_at_once)));
    plan_.classes[number] = {
        .kind = Kind::own,
        .first_block = BlockId(layout_.size()),
        .blocks_in_lane = static_cast<std::uint32_t>(in_lane),
        .blocks_at_once = static_cast<std::uint32_t>(std::min(blocks_at_once, in_lane))};
    const std::uint64_t blocks = in_lane * plan_.lanes;
    for (std::uint64_t block = 0; block < blocks; ++block) {
      const std::uint64_t first = scale(stats.records, block, blocks);
      const std::uint64_t count = scale(stats.records, block + 1, blocks) - first;
      plan_.segments.push_back({add_block({table_.positions(number).subspan(first, count)}), number,
                                static_cast<std::uint32_t>(first),
                                static_cast<std::uint32_t>(count)});
    }
  }

  ClassPlan& plan_;
  const ClassTable& table_;
  const Index& index_;
  BlockLayout& layout_;
  const OrderSpec& spec_;
  // Blocks in a sub-dataset.
  std::uint64_t most_mixed_ =
      std::min(layout_.size() / plan_.lanes, blocks_in_sub_dataset(spec_, layout_));
  std::uint64_t rare_room_ = spec_.rare_bytes;
  std::uint64_t own_bytes_ = 0;  // For each own class in a sub-dataset.
  std::vector<ClassStats> stats_;
  std::vector<std::uint32_t> most_drawn_first_;
  std::uint64_t lookups_ = 0;
};

}  // namespace

ClassPlan::ClassPlan(const Index& index, const ClassTable& class_table, BlockLayout& layout,
                     const OrderSpec& spec)
    : table(class_table),
      cycle(class_table, spec.class_weights, spec.seed),
      lanes(spec.lanes),
      classes(class_table.size()) {
  ClassPlanner(*this, index, layout, spec).run();
}

std::vector<double> ClassPlan::demand(std::uint64_t blocks, std::uint64_t first_lane,
                                      std::uint64_t lane_count) const {
  std::vector<double> reads(blocks);
  for (std::uint64_t lane = first_lane; lane < first_lane + lane_count; ++lane) {
    for (std::uint64_t i = lane; i < mixed_blocks.size(); i += lanes)
      reads[mixed_blocks[i]] = 1 / as_real(epochs_in_sweep);
    for (const Class& own : classes) {
      for (std::uint64_t i = 0; i < own.blocks_in_lane; ++i)
        reads[own.first_block + i * lanes + lane] =
            as_real(sub_datasets * own.blocks_at_once) / own.blocks_in_lane;
    }
  }
  for (const BlockId block : preloaded_blocks)
    reads[block] = block < first_rare_block ? 1 : 0x1p40 - as_real(block);
  return reads;
}

}  // namespace forebay
