#include "runtime/order/balance.hpp"

#include <cmath>
#include <numbers>

namespace forebay {
namespace {

using Kind = Balance::Kind;

// A class's own blocks must be worth their entries in the tables.
constexpr std::uint64_t kSmallestOwnBytes = 16 * kKiB;
// So many sub-datasets may lack a mixed class, whose records are then read singly.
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
struct Spread {
  std::uint64_t records = 0;
  std::uint64_t draws = 0;  // In an epoch, without repeats.
  std::uint64_t stored_bytes = 0;
  std::uint64_t gathered_bytes = 0;
  std::uint64_t seeks = 0;
  double share_of_blocks = 0;  // That it would fill, were it even in those that it is in.

  [[nodiscard]] std::uint64_t record_bytes() const { return divide_up(gathered_bytes, records); }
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
  [[nodiscard]] bool is_cheap_to_gather() const {
    return (seeks - 1) * 2 * kBytesWorthASeek <= gathered_bytes &&
           gathered_bytes <= stored_bytes * 3 / 2 + 2 * kPageBytes;
  }
  [[nodiscard]] bool is_in_most_sets_of(std::uint64_t blocks) const {
    return power(1 - share_of_blocks, blocks) <= kMostAbsence;
  }
};

class Balancer {
 public:
  Balancer(Balance& balance, const Index& index, BlockLayout& layout, Balance::Sizes sizes)
      : balance_(balance), table_(balance.table), index_(index), layout_(layout), sizes_(sizes) {
    const std::uint64_t blocks = layout.file_blocks().size();
    const std::uint64_t block_bytes =
        std::max(layout.block_bytes(), divide_up(layout.total_bytes(), blocks));
    most_mixed_ = std::min(blocks / balance.lanes,
                           std::max<std::uint64_t>(1, sizes.sub_dataset_bytes / block_bytes));
  }

  void run() {
    for (std::uint32_t number = 0; number < table_.size(); ++number) {
      spreads_.push_back(measure(number));
      if (balance_.cycle.turns_of(number) > 0) most_drawn_first_.push_back(number);
    }
    std::ranges::stable_sort(most_drawn_first_, std::greater(), [&](std::uint32_t number) {
      return as_real(balance_.cycle.turns_of(number)) / as_real(spreads_[number].records);
    });
    choose_kinds();
    choose_sweep();
    share_among_own();
    gather_rare();
    list_file_blocks();
    count_sub_datasets();
    for (const std::uint32_t number : those(Kind::own)) gather_own(number);
    table_.shed();
    index_.shed();
  }

 private:
  [[nodiscard]] Extent extent_at(std::uint64_t position) {
    if (++lookups_ % kItemsBetweenSheds == 0) {
      table_.shed();
      index_.shed();
    }
    return index_.extent(index_.id_at(position));
  }

  [[nodiscard]] std::vector<std::uint32_t> those(Kind kind) const {
    std::vector<std::uint32_t> numbers;
    std::ranges::copy_if(most_drawn_first_, std::back_inserter(numbers), [&](std::uint32_t number) {
      return balance_.classes[number].kind == kind;
    });
    return numbers;
  }

  // Calls visit(lot) for each file block that the class is in.
  template <class Visit>
  void each_lot(std::uint32_t number, Visit visit) {
    const std::span<const std::uint32_t> positions = table_.positions(number);
    for (auto next = positions.begin(); next != positions.end();) {
      const std::uint32_t block = layout_.block_at(extent_at(*next).offset);
      const Block& holder = layout_.blocks()[block];
      const auto end =
          std::lower_bound(next, positions.end(), holder.first_position + holder.records);
      visit(Balance::Lot{block, number, static_cast<std::uint32_t>(next - positions.begin()),
                         static_cast<std::uint32_t>(end - next)});
      next = end;
    }
  }

  Spread measure(std::uint32_t number) {
    Spread spread{.records = table_.positions(number).size(),
                  .draws = divide_up(index_.records() * balance_.cycle.turns_of(number),
                                     balance_.cycle.length())};
    std::optional<std::uint64_t> end;
    for (const std::uint32_t position : table_.positions(number)) {
      const Extent record = extent_at(position);
      const Growth growth(std::exchange(end, record.pages().end()), record);
      spread.stored_bytes += record.size;
      spread.gathered_bytes += growth.bytes;
      spread.seeks += growth.seeks ? 1 : 0;
    }
    double squares = 0;
    each_lot(number,
             [&](const Balance::Lot& lot) { squares += as_real(lot.records) * lot.records; });
    spread.share_of_blocks = as_real(spread.records) * as_real(spread.records) / squares /
                             as_real(layout_.file_blocks().size());
    return spread;
  }

  void make_rare(std::uint32_t number) {
    balance_.classes[number].kind = Kind::rare;
    rare_room_ -= spreads_[number].gathered_bytes;
  }

  void choose_kinds() {
    for (const std::uint32_t number : most_drawn_first_) {
      const Spread& spread = spreads_[number];
      Kind& kind = balance_.classes[number].kind;
      if (balance_.lanes > 1 && spread.records < kFewestToDeal * balance_.lanes) {
        kind = Kind::loose;
      } else {
        kind = spread.is_in_most_sets_of(most_mixed_) && !spread.is_cheap_to_gather() ? Kind::mixed
                                                                                      : Kind::own;
      }
      const bool wants_to_stay =
          kind == Kind::loose || (kind == Kind::own && spread.draws >= spread.records);
      if (wants_to_stay && spread.gathered_bytes <= rare_room_) make_rare(number);
    }
  }

  // An epoch must show more records than independent draws would. A slower sweep reads less, but
  // for that more of the mixed classes must be rare, and they take the place of cached blocks.
  void choose_sweep() {
    const std::vector<std::uint32_t> mixed = those(Kind::mixed);
    if (mixed.empty()) return;
    std::uint64_t least_bytes = left_after(layout_.total_bytes(), rare_room_);
    std::size_t best_count = 0;
    for (std::uint64_t epochs = 2; epochs <= kMostEpochsInSweep; ++epochs) {
      const std::uint64_t sub_datasets =
          divide_up(layout_.file_blocks().size(), most_mixed_ * epochs);
      const auto shown_of = [&](std::uint32_t number) {
        const Kind kind = balance_.classes[number].kind;
        if (kind == Kind::mixed) return spreads_[number].shown_if_mixed(epochs, sub_datasets);
        return as_real(spreads_[number].shown()) * (kind == Kind::own ? 0.9 : 1);
      };
      double surplus = 0;
      for (const std::uint32_t number : most_drawn_first_)
        surplus += shown_of(number) - kMarginOverChance * spreads_[number].shown_by_chance();
      std::size_t count = 0;
      std::uint64_t bytes = 0;
      for (; surplus < 0 && count < mixed.size(); ++count) {
        surplus += as_real(spreads_[mixed[count]].shown()) - shown_of(mixed[count]);
        bytes += spreads_[mixed[count]].gathered_bytes;
      }
      const std::uint64_t read_bytes =
          left_after(layout_.total_bytes() + bytes, rare_room_) / epochs;
      if (surplus < 0 || bytes > rare_room_ || read_bytes >= least_bytes) continue;
      least_bytes = read_bytes;
      best_count = count;
      balance_.epochs_in_sweep = epochs;
    }
    for (const std::uint32_t number : std::span(mixed).first(best_count)) make_rare(number);
  }

  void share_among_own() {
    const std::vector<std::uint32_t> own = those(Kind::own);
    own_bytes_ = sizes_.sub_dataset_bytes / (those(Kind::mixed).empty() ? 1 : 4) /
                 std::max<std::size_t>(1, own.size());
    for (const std::uint32_t number : own) {
      if (own_bytes_ < std::max(kSmallestOwnBytes, spreads_[number].record_bytes()))
        balance_.classes[number].kind = Kind::loose;
    }
  }

  void gather_rare() {
    balance_.first_rare_block = static_cast<std::uint32_t>(layout_.blocks().size());
    std::vector<Extent> records;
    std::uint64_t gathered = 0;
    std::uint64_t bytes = 0;
    const auto end_block = [&] {
      if (records.empty()) return;
      std::ranges::sort(records, {}, &Extent::offset);
      balance_.rare_starts.push_back(gathered - records.size());
      balance_.standing_blocks.push_back(layout_.gather(records));
      balance_.rare_bytes += layout_.blocks().back().size_bytes;
      records.clear();
      bytes = 0;
    };
    for (const std::uint32_t number : those(Kind::rare)) {
      balance_.classes[number].first_rare = gathered;
      for (const std::uint32_t position : table_.positions(number)) {
        if (bytes + spreads_[number].record_bytes() > layout_.block_bytes()) end_block();
        records.push_back(extent_at(position));
        bytes += spreads_[number].record_bytes();
        ++gathered;
      }
    }
    end_block();
  }

  void list_file_blocks() {
    std::vector<bool> is_loose(layout_.file_blocks().size());
    for (const std::uint32_t number : those(Kind::loose))
      each_lot(number, [&](const Balance::Lot& lot) { is_loose[lot.block] = true; });
    for (std::uint32_t block = 0; block < is_loose.size(); ++block) {
      if (is_loose[block]) balance_.standing_blocks.push_back(block);
    }

    std::vector<std::uint32_t>& blocks = balance_.mixed_blocks;
    std::uint64_t& fewest = balance_.fewest_mixed_blocks;
    for (const std::uint32_t number : those(Kind::mixed)) {
      each_lot(number, [&](const Balance::Lot& lot) { balance_.lots.push_back(lot); });
      while (!spreads_[number].is_in_most_sets_of(fewest)) ++fewest;
    }
    std::ranges::stable_sort(balance_.lots, {}, &Balance::Lot::block);
    for (const Balance::Lot& lot : balance_.lots) {
      if (blocks.empty() || blocks.back() != lot.block) blocks.push_back(lot.block);
    }
    fewest = std::min(fewest, blocks.size() / balance_.lanes);
  }

  void count_sub_datasets() {
    std::uint64_t& count = balance_.sub_datasets;
    if (!balance_.mixed_blocks.empty())
      count = divide_up(balance_.mixed_blocks_in(0), most_mixed_ * balance_.epochs_in_sweep);
    for (const std::uint32_t number : those(Kind::own)) {
      const Spread& spread = spreads_[number];
      count = std::max(count, divide_up(divide_up(spread.shown(), balance_.lanes),
                                        own_bytes_ / spread.record_bytes()));
    }
  }

  // Into blocks of which a sub-dataset draws each record about once, unless the class is drawn more
  // often than that in any case.
  void gather_own(std::uint32_t number) {
    const Spread& spread = spreads_[number];
    const std::uint64_t shares = balance_.lanes * balance_.sub_datasets;
    // A record that is left over would wait for its block's next turn.
    const bool rounds_down = spread.draws < spread.records && spread.draws >= 8 * shares;
    const std::uint64_t at_once =
        rounds_down ? (spread.draws - 1) / shares : divide_up(spread.shown(), shares);
    const std::uint64_t blocks_at_once =
        std::min(at_once, divide_up(at_once * spread.record_bytes(), layout_.block_bytes()));
    const std::uint64_t in_lane =
        std::min(spread.records / balance_.lanes,
                 divide_up(spread.records, balance_.lanes * (at_once / blocks_at_once)));
    balance_.classes[number] = {
        .kind = Kind::own,
        .first_block = static_cast<std::uint32_t>(layout_.blocks().size()),
        .blocks_in_lane = static_cast<std::uint32_t>(in_lane),
        .blocks_at_once = static_cast<std::uint32_t>(std::min(blocks_at_once, in_lane))};
    const std::uint64_t blocks = in_lane * balance_.lanes;
    std::vector<Extent> records;
    for (std::uint64_t block = 0; block < blocks; ++block) {
      const std::uint64_t first = scale(spread.records, block, blocks);
      records.clear();
      for (std::uint64_t i = first; i < scale(spread.records, block + 1, blocks); ++i)
        records.push_back(extent_at(table_.positions(number)[i]));
      balance_.lots.push_back({layout_.gather(records), number, static_cast<std::uint32_t>(first),
                               static_cast<std::uint32_t>(records.size())});
    }
  }

  Balance& balance_;
  const ClassTable& table_;
  const Index& index_;
  BlockLayout& layout_;
  Balance::Sizes sizes_;
  std::uint64_t most_mixed_;  // Blocks in a sub-dataset.
  std::uint64_t rare_room_ = sizes_.rare_bytes;
  std::uint64_t own_bytes_ = 0;  // For each own class in a sub-dataset.
  std::vector<Spread> spreads_;
  std::vector<std::uint32_t> most_drawn_first_;
  std::uint64_t lookups_ = 0;
};

}  // namespace

Balance::Balance(const Index& index, const ClassTable& class_table, BlockLayout& layout,
                 const Options& options, Sizes sizes)
    : table(class_table),
      cycle(class_table, options.class_weights, options.seed),
      lanes(options.lanes.value_or(1)),
      classes(class_table.size()) {
  Balancer(*this, index, layout, sizes).run();
}

std::vector<double> Balance::demand(std::uint64_t blocks, std::uint64_t first_lane,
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
  for (const std::uint32_t block : standing_blocks)
    reads[block] = block < first_rare_block ? 1 : 0x1p40 - block;
  return reads;
}

}  // namespace forebay
