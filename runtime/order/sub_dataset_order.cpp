#include <algorithm>
#include <numeric>
#include <vector>

#include "runtime/order/order.hpp"
#include "runtime/order/permutation.hpp"

namespace forebay {
namespace {

// Labels for the keys derived from an epoch's.
enum Purpose : std::uint64_t { kSeating, kShuffling, kTakingTurns, kNudging };

struct Settings {
  const Index& index;
  const BlockLayout& layout;
  Share share;
  std::uint64_t sub_datasets;
  std::uint32_t repeat;
  std::uint64_t seed;
};

// Returns each piece's sub-dataset. Every stretch of `count` pieces is sorted by cache priority,
// and dealt one to each sub-dataset. The stretches start their deals at evenly spread seats, as in
// a Latin square, so all sub-datasets find about as many blocks in a cache of any size.
std::vector<std::uint32_t> deal(const Share& pieces, std::uint64_t count, std::uint64_t key) {
  const std::uint64_t stretches = divide_up(pieces.size(), count);
  const Permutation seats(count, derive_key(key, kSeating));
  const Permutation turns(stretches, derive_key(key, kTakingTurns));
  std::vector<std::uint32_t> owners(pieces.size());
  std::vector<std::size_t> line;
  for (std::uint64_t stretch = 0; stretch < stretches; ++stretch) {
    line.resize(std::min(count, pieces.size() - stretch * count));
    std::iota(line.begin(), line.end(), stretch * count);
    std::ranges::stable_sort(line, {},
                             [&](std::size_t i) { return cache_priority(pieces[i].block); });
    const std::uint64_t nudge = derive_key(derive_key(key, kNudging), stretch) % count;
    const std::uint64_t first_seat = (turns(stretch) * count + nudge) / stretches;
    for (std::size_t i = 0; i < line.size(); ++i) {
      owners[line[i]] =
          static_cast<std::uint32_t>(seats((first_seat + i * count / line.size()) % count));
    }
  }
  return owners;
}

class SubDatasetEpoch final : public EpochOrder {
 public:
  SubDatasetEpoch(const Settings& settings, std::uint64_t epoch)
      : settings_(settings), key_(derive_key(settings.seed, epoch)) {
    const Share& pieces = settings.share;
    const std::vector<std::uint32_t> owners = deal(pieces, settings.sub_datasets, key_);
    first_visits_.resize(settings.sub_datasets + 1);
    for (const std::uint32_t owner : owners) ++first_visits_[owner + 1];
    std::partial_sum(first_visits_.begin(), first_visits_.end(), first_visits_.begin());

    // Within a sub-dataset, blocks stay in file order: one sweep of a disk's head.
    pieces_.resize(pieces.size());
    std::vector<std::uint64_t> next_visits = first_visits_;
    for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
      pieces_[next_visits[owners[piece]]++] = pieces[piece];
    }
    records_before_.reserve(pieces.size() + 1);
    records_before_.push_back(0);
    for (const RecordRun& piece : pieces_) {
      records_before_.push_back(records_before_.back() + piece.records);
    }
  }

  [[nodiscard]] Visit visit(std::uint64_t number) const override {
    const SubDataset owner = sub_dataset_of(number);
    return {pieces_[number].block, owner.first_record * settings_.repeat,
            (owner.first_record + owner.records) * settings_.repeat};
  }

  void draw(std::uint64_t first, std::span<Draw> draws) const override {
    while (!draws.empty()) {
      const SubDataset from =
          sub_dataset_of(interval_of(records_before_, first / settings_.repeat));
      const std::uint64_t drawn = first - from.first_record * settings_.repeat;
      const std::uint64_t place = drawn % from.records;
      const std::uint64_t count =
          std::min({draws.size(), from.records - place, Permutation::kMostAtOnce});
      draw_from_pass(from, drawn / from.records, place, draws.first(count));
      draws = draws.subspan(count);
      first += count;
    }
  }

 private:
  struct SubDataset {
    std::uint64_t number;
    std::uint64_t first_visit;
    std::uint64_t visits;
    std::uint64_t first_record;  // Counting through the epoch's sub-datasets.
    std::uint64_t records;
  };

  [[nodiscard]] SubDataset sub_dataset_of(std::uint64_t visit) const {
    const std::size_t number = interval_of(first_visits_, visit);
    const std::uint64_t first = first_visits_[number];
    const std::uint64_t end = first_visits_[number + 1];
    return {number, first, end - first, records_before_[first],
            records_before_[end] - records_before_[first]};
  }

  void draw_from_pass(const SubDataset& from, std::uint64_t pass, std::uint64_t first_place,
                      std::span<Draw> draws) const {
    const Permutation shuffle(
        from.records, derive_key(derive_key(derive_key(key_, kShuffling), from.number), pass));
    const IntervalFinder visits({&records_before_[from.first_visit], from.visits + 1});
    std::array<std::uint64_t, Permutation::kMostAtOnce> places;
    shuffle.fill(first_place, std::span(places).first(draws.size()));
    for (const std::uint64_t* place = places.data(); Draw & draw : draws) {
      draw.visit = from.first_visit + visits.find(*place);
      const std::uint64_t record = from.first_record + *place++;
      draw.block = pieces_[draw.visit].block;
      draw.id = settings_.index.id_at(
          Position{pieces_[draw.visit].first_position + record - records_before_[draw.visit]});
    }
  }

  const Settings& settings_;
  std::uint64_t key_;
  std::vector<std::uint64_t> first_visits_;    // By sub-dataset, and one more.
  std::vector<RecordRun> pieces_;              // By visit.
  std::vector<std::uint64_t> records_before_;  // By visit, and one more.
};

class SubDatasetOrder final : public Ordering {
 public:
  explicit SubDatasetOrder(Settings settings) : settings_(std::move(settings)) {}

  [[nodiscard]] std::uint64_t visits_per_epoch() const override { return settings_.share.size(); }
  [[nodiscard]] std::uint64_t most_open_visits() const override {
    return divide_up(visits_per_epoch(), settings_.sub_datasets);
  }
  [[nodiscard]] std::uint64_t most_open_bytes() const override {
    std::vector<std::uint64_t> sizes;
    for (const RecordRun& piece : settings_.share)
      sizes.push_back(settings_.layout[piece.block].cached_bytes);
    return largest_sub_dataset_bytes(sizes, settings_.sub_datasets);
  }
  [[nodiscard]] std::unique_ptr<EpochOrder> epoch(std::uint64_t number) const override {
    return std::make_unique<SubDatasetEpoch>(settings_, number);
  }

 private:
  Settings settings_;
};

}  // namespace

std::uint64_t largest_sub_dataset_bytes(std::span<const std::uint64_t> sizes,
                                        std::uint64_t sub_datasets) {
  std::uint64_t bytes = 0;
  for (std::size_t first = 0; first < sizes.size(); first += sub_datasets)
    bytes += std::ranges::max(sizes.subspan(first, std::min(sub_datasets, sizes.size() - first)));
  return bytes;
}

std::unique_ptr<Ordering> make_sub_dataset_order(const Index& index, const BlockLayout& layout,
                                                 Share share, std::uint64_t sub_datasets,
                                                 std::uint32_t repeat, std::uint64_t seed) {
  return std::make_unique<SubDatasetOrder>(
      Settings{index, layout, std::move(share), sub_datasets, repeat, seed});
}

}  // namespace forebay
