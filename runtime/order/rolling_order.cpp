#include <algorithm>
#include <numeric>
#include <vector>

#include "runtime/order/order.hpp"
#include "runtime/order/permutation.hpp"
#include "runtime/order/spread.hpp"

namespace forebay {
namespace {

// Labels for the keys derived from an epoch's.
enum RollingPurpose : std::uint64_t { kSpreading, kSlicing, kMixing };

// A round has a slice of each block whose turn it is, and shuffles all their records together.
class RollingEpoch final : public EpochOrder {
 public:
  RollingEpoch(const RollingLane& lane, std::uint64_t epoch)
      : lane_(lane), rounds_of_block_(lane.roll.rounds_of_block()) {
    const std::uint64_t key = derive_key(lane.seed, epoch);
    slicing_key_ = derive_key(key, kSlicing);
    mixing_key_ = derive_key(derive_key(key, kMixing), lane.number);
    line_up(Spread(divide_up(lane.layout.size(), lane.roll.run_blocks), lane.lanes,
                   derive_key(key, kSpreading)));
    cut_slices();
    find_tail();
  }

  [[nodiscard]] Visit visit(std::uint64_t number) const override {
    const Turn& turn = turns_[number];
    const std::uint64_t last_round = turn.first_round + rounds_of_block_ - 1;
    return {turn.piece.block, round_starts_[std::min(turn.read_round, tail_)],
            round_starts_[end_of(last_round)]};
  }

  void draw(std::uint64_t first, std::span<Draw> draws) const override {
    while (!draws.empty()) {
      const std::size_t round = std::min(interval_of(round_starts_, first), tail_);
      const std::uint64_t count =
          std::min({draws.size(), round_starts_[end_of(round)] - first, Permutation::kMostAtOnce});
      draw_from_round(round, first - round_starts_[round], draws.first(count));
      draws = draws.subspan(count);
      first += count;
    }
  }

 private:
  struct Turn {
    RecordRun piece;
    std::uint64_t first_round;
    std::uint64_t read_round;  // When it must be in memory, with the blocks that it is read with.
  };

  void line_up(const Spread& spread) {
    const Share& pieces = lane_.share;
    const Roll& roll = lane_.roll;
    std::vector<std::pair<std::uint64_t, std::span<const RecordRun>>> runs;  // With their times.
    for (std::size_t first = 0, end = 1; first < pieces.size(); first = end++) {
      const std::uint64_t run = pieces[first].block / roll.run_blocks;
      while (end < pieces.size() && pieces[end].block / roll.run_blocks == run &&
             pieces[end].block != pieces[end - 1].block)
        ++end;
      runs.emplace_back(spread.time_of(run), std::span(pieces).subspan(first, end - first));
    }
    std::ranges::stable_sort(runs, {}, [](const auto& run) { return run.first; });

    turns_.reserve(pieces.size());
    for (std::size_t place = 0; place < runs.size(); ++place) {
      for (const RecordRun& piece : runs[place].second) {
        const std::uint64_t turn = piece.block % roll.run_blocks;
        turns_.push_back(
            {piece, roll.first_round(place) + turn * rounds_of_block_,
             roll.first_round(place) + round_down(turn, lane_.blocks_per_read) * rounds_of_block_});
      }
    }
    // A round's reads are one sweep of a disk's head.
    std::ranges::sort(turns_, {}, [](const Turn& turn) {
      return std::pair(turn.read_round, turn.piece.first_position);
    });
    first_slices_.resize(roll.first_round(runs.size() - 1) + roll.rounds_of_run() + 1);
  }

  void cut_slices() {
    for (const Turn& turn : turns_) {
      for (std::uint64_t slice = 0; slice < rounds_of_block_; ++slice)
        ++first_slices_[turn.first_round + slice + 1];
    }
    std::partial_sum(first_slices_.begin(), first_slices_.end(), first_slices_.begin());
    slice_visits_.resize(first_slices_.back());
    std::vector<std::uint64_t> next_slices = first_slices_;
    for (std::uint32_t visit = 0; visit < turns_.size(); ++visit) {
      for (std::uint64_t slice = 0; slice < rounds_of_block_; ++slice)
        slice_visits_[next_slices[turns_[visit].first_round + slice]++] = visit;
    }

    slice_starts_.reserve(slice_visits_.size() + 1);
    slice_starts_.push_back(0);
    for (std::size_t round = 0; round + 1 < first_slices_.size(); ++round) {
      const std::span<std::uint32_t> visits =
          std::span(slice_visits_)
              .subspan(first_slices_[round], first_slices_[round + 1] - first_slices_[round]);
      // The visits' numbers depend on how blocks are read, and the order must not.
      std::ranges::sort(visits, {},
                        [&](std::uint32_t visit) { return turns_[visit].piece.first_position; });
      round_starts_.push_back(slice_starts_.back());
      for (const std::uint32_t visit : visits) {
        const std::uint64_t draws = turns_[visit].piece.records * lane_.repeat;
        const std::uint64_t groups = draws / rounds_of_block_;
        slice_starts_.push_back(slice_starts_.back() + groups +
                                (member_of(turns_[visit], round, groups) < draws ? 1 : 0));
      }
    }
    round_starts_.push_back(slice_starts_.back());
  }

  // Ever fewer runs are open as the epoch ends, which is just when batch norm's statistics are
  // taken. So its last rounds are shuffled as one, as far as the window is sure to hold their
  // blocks. If runs are short, half of it is left for the next epoch's first blocks.
  void find_tail() {
    std::vector<std::uint64_t> ending(round_starts_.size() - 1);
    for (const Turn& turn : turns_) ++ending[turn.first_round + rounds_of_block_ - 1];
    const std::uint64_t most = lane_.roll.open_runs / (rounds_of_block_ > 1 ? 2 : 1);
    tail_ = ending.size() - 1;
    for (std::uint64_t blocks = ending[tail_]; tail_ > 0 && (blocks += ending[tail_ - 1]) <= most;)
      --tail_;
  }
  // Past the rounds that are shuffled with this one.
  [[nodiscard]] std::size_t end_of(std::size_t round) const {
    return round < tail_ ? round + 1 : round_starts_.size() - 1;
  }

  // A block's records, each `repeat` times over, form groups with one member for each of its
  // rounds. Which member a round gets is random.
  [[nodiscard]] std::uint64_t member_of(const Turn& turn, std::uint64_t round,
                                        std::uint64_t group) const {
    const std::uint64_t first = group * rounds_of_block_;
    const std::uint64_t luck = Permutation::hash(slicing_key_ + turn.piece.first_position + first);
    return first + (((round - turn.first_round) ^ luck >> 56U) & (rounds_of_block_ - 1));
  }

  void draw_from_round(std::size_t round, std::uint64_t first_place, std::span<Draw> draws) const {
    const std::size_t first_slice = first_slices_[round];
    const IntervalFinder slices(
        {&slice_starts_[first_slice], first_slices_[end_of(round)] - first_slice + 1});
    const Permutation shuffle(round_starts_[end_of(round)] - round_starts_[round],
                              derive_key(mixing_key_, round));
    std::array<std::uint64_t, Permutation::kMostAtOnce> places;
    shuffle.fill(first_place, std::span(places).first(draws.size()));
    for (const std::uint64_t* place = places.data(); Draw & draw : draws) {
      const std::size_t slice = first_slice + slices.find(*place);
      const Turn& turn = turns_[slice_visits_[slice]];
      const std::size_t own_round = round < tail_ ? round : interval_of(first_slices_, slice);
      const std::uint64_t member =
          member_of(turn, own_round, round_starts_[round] + *place++ - slice_starts_[slice]);
      const std::uint64_t record = lane_.repeat == 1 ? member : member / lane_.repeat;
      draw = {lane_.index.id_at(Position{turn.piece.first_position + record}), slice_visits_[slice],
              turn.piece.block};
    }
  }

  const RollingLane& lane_;
  std::uint64_t rounds_of_block_;
  std::uint64_t slicing_key_;
  std::uint64_t mixing_key_;
  std::vector<Turn> turns_;                  // By visit.
  std::vector<std::uint64_t> round_starts_;  // In draws; by round, and one more.
  std::vector<std::uint64_t> first_slices_;  // Likewise.
  std::vector<std::uint64_t> slice_starts_;  // In draws before shuffling; by slice, and one more.
  std::vector<std::uint32_t> slice_visits_;
  std::size_t tail_ = 0;  // The first of the rounds that are shuffled as one.
};

class RollingOrder final : public Ordering {
 public:
  explicit RollingOrder(RollingLane lane) : lane_(std::move(lane)) {}

  [[nodiscard]] std::uint64_t visits_per_epoch() const override { return lane_.share.size(); }
  [[nodiscard]] std::uint64_t most_open_visits() const override { return visits_per_epoch(); }
  [[nodiscard]] std::uint64_t most_open_bytes() const override {
    return lane_.room_bytes *
           std::min(visits_per_epoch(), lane_.roll.most_held_blocks(lane_.blocks_per_read));
  }
  [[nodiscard]] std::uint64_t even_room_bytes() const override { return lane_.room_bytes; }
  [[nodiscard]] std::unique_ptr<EpochOrder> epoch(std::uint64_t number) const override {
    return std::make_unique<RollingEpoch>(lane_, number);
  }

 private:
  RollingLane lane_;
};

}  // namespace

std::uint64_t usual_room_bytes(const BlockLayout& layout) {
  // To read a record singly would cost its whole frame.
  if (layout.has_frames()) return layout.largest_cached_bytes();
  std::vector<std::uint64_t> sizes = layout.cached_sizes();
  std::ranges::sort(sizes);
  const auto past_usual = std::ranges::upper_bound(sizes, round_up(layout.block_bytes()));
  return *std::max(past_usual == sizes.begin() ? past_usual : past_usual - 1,
                   sizes.end() - 1 - std::ssize(sizes) / 32);
}

std::unique_ptr<Ordering> make_rolling_order(RollingLane lane) {
  return std::make_unique<RollingOrder>(std::move(lane));
}

}  // namespace forebay
