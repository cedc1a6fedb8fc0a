#include "runtime/plan/sizes.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/option_table.hpp"
#include "runtime/plan/forecast.hpp"

namespace forebay {
namespace {

// The slowest storage that people use decides the sizes. It spends 7% of its time seeking between
// the largest blocks.
constexpr DiskSpeed kHardDisk{160e6, kBytesWorthASeek / 160e6};
constexpr std::uint64_t kLargestBlockBytes = 16 * kMiB;
constexpr std::uint64_t kSmallestBlockBytes = 64 * kKiB;

// A small dataset still needs blocks enough to cache a share of it, and to deal to every lane.
constexpr std::uint64_t kFewestBlocksInAll = 16;
constexpr std::uint64_t kFewestBlocksInLane = 4;
// Even data that looks shuffled mixes this many blocks: it may be sorted by what no label shows.
constexpr std::uint64_t kFewestBlocksToMix = 12;
// The sizes may not depend on how ranks are placed, so they allow for this many on one host's
// cache.
constexpr std::uint64_t kRanksOnAHost = 8;

// The default cache may be on the data's own disk, and then goes unused. So does any cache under
// `auto` for data that has been unpacked into it.
bool counts_on_cache(const OrderedData& data, const Options& options) {
  if (options.strategy == Strategy::sliding) return true;
  return is_cache_stated(options) &&
         !(data.is_unpacked_copy && options.strategy == Strategy::automatic);
}

struct Candidate {
  BlockStats blocks;
  bool is_measured;  // Otherwise `blocks` is an estimate.
  std::uint64_t blocks_each = 0;
  std::uint64_t mixed_blocks = 0;  // At most `blocks_each`, since sub-datasets come out equal.

  // The lower the better, in this order of importance.
  std::uint64_t missing_bytes = ~std::uint64_t{0};  // Of memory.
  std::uint64_t missing_blocks = 0;                 // Of those that a sub-dataset should mix.
  double cost = 0;

  [[nodiscard]] auto score() const { return std::tuple(missing_bytes, missing_blocks, cost); }
};

// Scores sizes for one rank's share. Every order is modelled as the sub-dataset order, so that
// loaders with different orders come to the same blocks, and share a cache.
class CostModel {
 public:
  CostModel(const OrderedData& data, const OrderNeeds& needs, const Overheads& overheads,
            const Options& options)
      : options_(options),
        overheads_(overheads),
        lanes_(options.lanes.value_or(1)),
        ranks_(options.world_size.value_or(1)),
        wanted_(std::max(kFewestBlocksToMix, needs.blocks_to_mix)),
        is_sorted_(needs.blocks_to_mix > 0),
        has_cache_(counts_on_cache(data, options)) {
    options_.order = Order::sub_dataset;
    options_.threads.reset();
    // The window may not count on the room of staging buffers, or of blocks that must stay.
    overheads_.order_bytes +=
        needs.dram_bytes +
        (overheads.most_buffers - Overheads::kFewestBuffers) * overheads.buffer_bytes;
    overheads_.most_buffers = Overheads::kFewestBuffers;
  }

  [[nodiscard]] std::uint64_t wanted_blocks() const { return wanted_; }

  // With the best size of sub-dataset for these blocks.
  [[nodiscard]] Candidate best_with(const BlockStats& blocks, bool is_measured) const {
    Candidate best{blocks, is_measured};
    if (options_.sub_dataset_size) {
      mix(best, std::max<std::uint64_t>(1, options_.sub_dataset_size->bytes / blocks.unit()));
      return best;
    }
    // More would only delay the first batch.
    const std::uint64_t plenty = std::max<std::uint64_t>(32, 2 * wanted_);
    for (std::uint64_t each = std::min(plenty, pieces_in_lane(blocks)); each > 0;
         each -= divide_up(each, 32)) {
      Candidate next = best;
      mix(next, each);
      if (best.missing_bytes == 0 && next.missing_blocks > best.missing_blocks) break;
      price(next);
      if (next.score() <= best.score()) best = next;
    }
    return best;
  }

 private:
  // A lane may start and end within blocks.
  [[nodiscard]] std::uint64_t pieces_in_lane(const BlockStats& blocks) const {
    return divide_up(blocks.blocks, lanes_) + (lanes_ > 1 ? 2 : 0);
  }
  [[nodiscard]] std::uint64_t sub_datasets(const Candidate& candidate) const {
    return divide_up(pieces_in_lane(candidate.blocks), candidate.blocks_each);
  }

  void mix(Candidate& candidate, std::uint64_t each) const {
    candidate.blocks_each = each;
    const std::uint64_t count = sub_datasets(candidate);
    candidate.mixed_blocks = divide_up(divide_up(candidate.blocks.blocks, lanes_), count);
    candidate.missing_blocks = count == 1 ? 0 : left_after(wanted_, candidate.mixed_blocks);
  }

  [[nodiscard]] Plan plan_for(const Candidate& candidate) const {
    const BlockStats& all = candidate.blocks;
    BlockStats own = all;
    for (std::uint64_t* figure : {&own.records, &own.blocks, &own.total_bytes, &own.source_bytes})
      *figure = divide_up(*figure, ranks_);
    if (ranks_ > 1) {
      // A rank reads whole blocks, even where a lane has only a part of one.
      const std::uint64_t more = std::min(2 * lanes_ / ranks_, all.blocks - own.blocks);
      own.blocks += more;
      own.total_bytes = std::min(all.total_bytes, own.total_bytes + more * all.largest_block_bytes);
    }
    const std::uint64_t open_bytes =
        lanes_ == 1 ? all.largest_sub_dataset_bytes(sub_datasets(candidate))
                    : lanes_ / ranks_ * candidate.blocks_each * all.largest_block_bytes;
    Workload workload =
        Workload::even(options_, overheads_, own, open_bytes, sub_datasets(candidate));
    workload.overheads.order_bytes += (all.blocks - own.blocks) * sizeof(Block);

    return {workload, place(workload, {tier_room(all)})};
  }

  // The index lies in the cache too.
  [[nodiscard]] std::uint64_t tier_room(const BlockStats& blocks) const {
    if (!has_cache_) return 0;
    return left_after(stated_cache_bytes(options_), round_up(16 * blocks.records) + kPageBytes) /
           std::min(ranks_, kRanksOnAHost);
  }

  void price(Candidate& candidate) const {
    const Plan plan = plan_for(candidate);
    const auto& [workload, placement] = plan;
    const BlockStats& blocks = workload.blocks;
    const std::uint64_t besides = workload.overheads.total_bytes(Overheads::kFewestBuffers, blocks);
    const std::uint64_t past_dram =
        left_after(besides + blocks.window_to_hold(workload.open_bytes), options_.dram.bytes);
    const bool slides = options_.strategy == Strategy::sliding;
    const std::uint64_t window =
        slides ? round_down(tier_room(candidate.blocks)) : placement.window_bytes;
    candidate.missing_bytes = options_.strategy == Strategy::fixed
                                  ? past_dram
                                  : left_after(besides, options_.dram.bytes) +
                                        left_after(placement.window_needed_bytes, window);

    // A window in the tier displaces resident blocks. Where seeks are cheap that is a plain loss,
    // so only sorted data may spend over a quarter of the tier on it.
    if (placement.window_in_tier && !slides && !is_sorted_)
      candidate.missing_bytes +=
          left_after(placement.window_bytes, tier_room(candidate.blocks) / 4);

    // Three epochs, weighted: a warm one for a trainer that takes no time, a warm one for a trainer
    // just as quick as the disk, which needs the next sub-dataset read ahead, and a cold one.
    const auto warm_seconds = [&](double step_seconds) {
      return forecast_epoch(plan, kHardDisk, std::nullopt, step_seconds).seconds;
    };
    const double even_step = static_cast<double>(placement.streamed_bytes) / kHardDisk.rate /
                             static_cast<double>(std::max<std::uint64_t>(1, workload.batches));
    const double cold_seconds =
        static_cast<double>(blocks.source_bytes + blocks.blocks * kBytesWorthASeek) /
        kHardDisk.rate;
    candidate.cost = warm_seconds(0) + warm_seconds(even_step) / 4 + cold_seconds / 3;

    // A third more than the wanted blocks halves what sorted data loses in accuracy, which is worth
    // 3% of the rate. Further blocks are worth a little.
    const std::uint64_t mixed = sub_datasets(candidate) == 1 ? 3 * wanted_ : candidate.mixed_blocks;
    const double mix = static_cast<double>(mixed) / static_cast<double>(wanted_);
    candidate.cost *= 1 + 1 / (8 * std::min(mix, 4.0 / 3)) - mix / 200;
    // A sub-dataset that `dram` can hold still streams if the cache fails.
    if (past_dram > 0 && !slides) candidate.cost *= 1.1;
  }

  Options options_;
  Overheads overheads_;
  std::uint64_t lanes_;
  std::uint64_t ranks_;
  std::uint64_t wanted_;
  bool is_sorted_;
  bool has_cache_;
};

// The block sizes to try, the largest first.
std::vector<std::uint64_t> block_sizes(std::uint64_t source_bytes, std::uint64_t blocks_in_lane,
                                       const Options& options) {
  if (options.block_size) return {options.block_size->bytes};
  const std::uint64_t lanes = options.lanes.value_or(1);
  const std::uint64_t fewest =
      std::max(kFewestBlocksInAll, lanes == 1 ? 0 : lanes * blocks_in_lane);
  const std::uint64_t limit =
      round_down(options.sub_dataset_size.value_or(kLargestBlockBytes).bytes);
  std::vector<std::uint64_t> sizes;
  for (std::uint64_t bytes = std::clamp(std::bit_floor(source_bytes / fewest), kSmallestBlockBytes,
                                        kLargestBlockBytes);
       bytes >= kSmallestBlockBytes; bytes /= 2)
    sizes.push_back(std::min(bytes, limit));
  return sizes;
}

const char* how_to_mix_more(const Options& options) {
  if (options.sub_dataset_size) return "raise `sub-dataset-size`";
  if (options.strategy == Strategy::sliding) return "raise `cache-size`";
  if (options.strategy != Strategy::automatic) return "raise `dram`";
  return is_cache_stated(options) ? "raise `dram` or `cache-size`"
                                  : "raise `dram`, or name a `cache`";
}

}  // namespace

OrderSpec choose_order(const OrderedData& data, const MeasureBlocks& measure,
                       const Overheads& overheads, const Options& options, Notes& notes) {
  const OrderKind& kind = kind_of(options.order);
  const OrderNeeds needs = kind.needs(data, options);
  const CostModel model(data, needs, overheads, options);
  const bool is_sorted = needs.blocks_to_mix > 0;

  // To measure blocks takes a sweep of the index, so one size stands in for the others until they
  // win.
  const BlockStats first = measure(options.block_size.value_or(kLargestBlockBytes).bytes);
  const double kept =
      static_cast<double>(first.total_bytes) / static_cast<double>(first.source_bytes);
  std::vector<Candidate> candidates;
  for (const std::uint64_t bytes : block_sizes(
           first.source_bytes, is_sorted ? model.wanted_blocks() : kFewestBlocksInLane, options)) {
    candidates.push_back(
        bytes == first.block_bytes
            ? model.best_with(first, true)
            : model.best_with(
                  BlockStats::even(first.records, divide_up(first.source_bytes, first.records),
                                   bytes, kept),
                  false));
  }
  const auto find_best = [&] {
    return std::ranges::min_element(candidates, {}, &Candidate::score);
  };
  auto best = find_best();
  for (; !best->is_measured; best = find_best())
    *best = model.best_with(measure(best->blocks.block_bytes), true);

  const std::uint64_t wanted =
      std::min(model.wanted_blocks(), divide_up(best->blocks.blocks, options.lanes.value_or(1)));
  if (is_sorted && kind.reads_every_block && best->missing_blocks > 0 &&
      best->mixed_blocks < wanted * 3 / 4) {
    notes.warn(fmt::format(
        "the data looks sorted by class (about {} classes), and a sub-dataset mixes only {} of the "
        "{} blocks that accuracy wants; {}{}",
        data.sorted_classes, best->mixed_blocks, wanted, how_to_mix_more(options),
        options.block_size ? ", or lower `block-size`" : ""));
  }
  OrderSpec spec = OrderSpec::stated_in(options);
  spec.block_bytes = best->blocks.block_bytes;
  spec.sub_dataset_bytes = best->blocks_each * best->blocks.unit();
  spec.rare_bytes = needs.rare_bytes;
  return spec;
}

}  // namespace forebay
