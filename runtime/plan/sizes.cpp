#include "runtime/plan/sizes.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/options/table.hpp"
#include "runtime/plan/candidates.hpp"
#include "runtime/plan/mixing.hpp"

namespace forebay {
namespace {

// A small dataset still needs blocks enough to cache a share of it.
constexpr std::uint64_t kFewestBlocksInAll = 16;
constexpr auto kRunBlocks = std::to_array<std::uint32_t>({1, 2, 3, 4, 6, 8, 10, 12, 16, 24, 32});

const char* how_to_mix_more(const Options& options) {
  if (options.sub_dataset_size) return "raise `sub-dataset-size`";
  if (options.strategy == Strategy::sliding) return "raise `cache-size`";
  if (options.strategy != Strategy::automatic) return "raise `dram`";
  return is_cache_stated(options) ? "raise `dram` or `cache-size`"
                                  : "raise `dram`, or name a `cache`";
}

// The balanced order deals blocks themselves. A sub-dataset of them takes up to 512 MiB.
Stripes stripes_for_balanced(const BlockStats& blocks, std::uint64_t wanted,
                             const Options& options) {
  const std::uint64_t bytes =
      std::min(blocks.source_bytes / options.lanes.value_or(1), 384 * kMiB) / wanted;
  return {options.block_size
              .value_or(std::clamp(std::bit_floor(bytes), kSmallestBlockBytes, kLargestBlockBytes))
              .bytes};
}

class SizeChooser {
 public:
  SizeChooser(const OrderedData& data, const MeasureBlocks& measure, const Overheads& overheads,
              const Options& options, std::optional<Stripes> stripes)
      : data_(data),
        measure_(measure),
        options_(options),
        kind_(kind_of(options.order)),
        rolls_(options.order == Order::rolling),
        needs_(kind_.needs(data, options)),
        model_(data, needs_, overheads, options),
        // The lanes' stripes must not depend on a stated size.
        first_(measure(options.block_size && (stripes || model_.lanes() == 1)
                           ? options.block_size->bytes
                           : kLargestBlockBytes)),
        stripes_(stripes) {
    if (stripes || model_.lanes() == 1) return;
    stripes_ = data.is_computed      ? stripes_by_count(*data.index, model_.lanes())
               : kind_.needs_classes ? stripes_for_balanced(first_, wanted_blocks(), options)
                                     : stripes_for(data, first_, model_.lanes());
  }

  OrderSpec choose(Notes& notes) const {
    const Candidate best =
        kind_.ranks_ignore_budgets && options_.world_size > 1U ? for_ranks() : search();
    warn_if_mixed_too_little(best, notes);
    OrderSpec spec = OrderSpec::stated_in(options_);
    spec.block_bytes = best.blocks.block_bytes;
    spec.sub_dataset_bytes = best.roll.open_runs * best.blocks.unit();
    if (options_.block_size && options_.block_size->bytes > spec.block_bytes) {
      notes.note(fmt::format(
          "`block-size` is lowered to {}, so that the lanes read little of each other's records",
          format_exact_size(spec.block_bytes)));
    }
    spec.rare_bytes = needs_.rare_bytes;
    spec.run_blocks = rolls_                   ? best.roll.run_blocks
                      : kind_.has_sub_datasets ? 1
                                               : stripes_run(spec.block_bytes);
    spec.stripes = stripes_.value_or(Stripes{spec.block_bytes});
    return spec;
  }

 private:
  // Blocks of another cut straddle the stripes, and are then read by two lanes. An order with no
  // runs still gains by those that are a quarter of a stripe.
  [[nodiscard]] std::uint64_t largest_in_stripes(const Stripes& stripes) const {
    return stripes.block_bytes *
           (options_.order == Order::sub_dataset ? std::bit_ceil(stripes.blocks / 5 + 1) : 1);
  }

  // The largest first.
  [[nodiscard]] std::vector<std::uint64_t> block_sizes() const {
    const std::uint64_t largest = stripes_ ? largest_in_stripes(*stripes_) : ~std::uint64_t{0};
    if (options_.block_size) return {std::min(options_.block_size->bytes, largest)};
    const std::uint64_t limit =
        round_down(options_.sub_dataset_size.value_or(kLargestBlockBytes).bytes);
    const std::uint64_t smallest =
        std::min(largest, makes_runs() ? kSmallestRunBlockBytes : kSmallestBlockBytes);
    std::vector<std::uint64_t> sizes;
    for (std::uint64_t bytes = stripes_ ? largest
                                        : std::clamp(std::bit_floor(largest_run_bytes()),
                                                     kSmallestBlockBytes, kLargestBlockBytes);
         bytes >= smallest; bytes /= 2)
      sizes.push_back(std::min(bytes, limit));
    return sizes;
  }

  [[nodiscard]] std::uint64_t largest_run_bytes() const {
    return std::min(kLargestBlockBytes, first_.source_bytes / kFewestBlocksInAll);
  }
  // A user who states a size gets blocks that are read and mixed as they are.
  [[nodiscard]] bool makes_runs() const {
    return rolls_ && !options_.block_size && !options_.sub_dataset_size;
  }

  // If the blocks are the stripes' own, each stripe is one run.
  [[nodiscard]] std::uint32_t stripes_run(std::uint64_t block_bytes) const {
    return stripes_ && stripes_->block_bytes == block_bytes ? stripes_->blocks : 1;
  }

  // A lane has no use for runs that are longer than its stripes.
  [[nodiscard]] std::uint32_t stated_run(std::uint64_t block_bytes, std::uint32_t usual) const {
    const std::uint32_t stated = options_.run_blocks.value_or(usual);
    if (!stripes_ || model_.lanes() == 1) return stated;
    const std::uint64_t most = stripes_->block_bytes * stripes_->blocks / block_bytes;
    return static_cast<std::uint32_t>(std::clamp<std::uint64_t>(most, 1, stated));
  }

  [[nodiscard]] Candidate best_with(BlockStats blocks, bool is_measured) const {
    const std::uint64_t block_bytes = blocks.block_bytes;
    const Candidate bare{std::move(blocks), is_measured};
    if (!rolls_) return best_sub_datasets(model_, bare, wanted_blocks(), needs_.blocks_to_mix > 0);
    std::vector<std::uint32_t> runs{stated_run(block_bytes, stripes_run(block_bytes))};
    for (const std::uint32_t run : std::span(kRunBlocks).subspan(1)) {
      if (!stripes_ && !options_.run_blocks && makes_runs() &&
          run * bare.blocks.unit() <= largest_run_bytes())
        runs.push_back(run);
    }
    return best_roll(model_, data_, bare, runs);
  }

  [[nodiscard]] std::uint64_t wanted_blocks() const {
    return std::max(kFewestBlocksToMix, needs_.blocks_to_mix);
  }

  // To measure blocks takes a sweep of the index, so one size stands in for the others until they
  // win.
  [[nodiscard]] Candidate search() const {
    const double kept =
        static_cast<double>(first_.total_bytes) / static_cast<double>(first_.source_bytes);
    const std::uint64_t piece_bytes = divide_up(first_.source_bytes, first_.pieces);
    std::vector<Candidate> candidates;
    for (const std::uint64_t bytes : block_sizes()) {
      BlockStats even = BlockStats::even(first_.pieces, piece_bytes, bytes, kept);
      even.records = first_.records;
      candidates.push_back(bytes == first_.block_bytes ? best_with(first_, true)
                                                       : best_with(std::move(even), false));
    }
    const auto find_best = [&] {
      return std::ranges::min_element(candidates, {}, &Candidate::score);
    };
    auto best = find_best();
    for (; !best->is_measured; best = find_best())
      *best = best_with(measure_(best->blocks.block_bytes), true);
    return *best;
  }

  // Ranks do not talk to each other, and any one's state must resume them all. So no budget counts.
  [[nodiscard]] Candidate for_ranks() const {
    std::uint64_t block_bytes = block_sizes().front();
    while (options_.sub_dataset_size && !options_.block_size && block_bytes > kSmallestBlockBytes &&
           options_.sub_dataset_size->bytes < kFewestBlocksToMix * block_bytes)
      block_bytes = round_down(block_bytes / 2);
    Candidate only{block_bytes == first_.block_bytes ? first_ : measure_(block_bytes), true};
    // Blocks that are small only for the sake of `sub-dataset-size` must not cost a seek each.
    const std::uint32_t run = stated_run(
        block_bytes, rolls_ && !options_.block_size ? kMostRunBlocks : stripes_run(block_bytes));
    const std::uint64_t unit = only.blocks.unit();
    only.roll.run_blocks = run;
    if (options_.sub_dataset_size) {
      only.roll.open_runs = std::max<std::uint64_t>(1, options_.sub_dataset_size->bytes / unit);
    } else {
      only.roll.open_runs =
          std::min(divide_up(model_.pieces_in_lane(only.blocks), run),
                   rolls_ ? open_runs_for_ranks(data_, first_, run * unit, model_.lanes(),
                                                options_.world_size.value_or(1))
                          : wanted_blocks() * 4 / 3);
    }
    return only;
  }

  void warn_if_mixed_too_little(const Candidate& best, Notes& notes) const {
    const std::uint64_t count = model_.sub_datasets(best);
    if (count == 1 || data_.sorted_classes == 0 || !kind_.streams_evenly) return;
    const std::uint64_t in_lane = divide_up(best.blocks.blocks, model_.lanes());
    const std::uint64_t mixed =
        rolls_ ? best.roll.open_runs * model_.lanes() : divide_up(in_lane, count);
    const std::uint64_t wanted =
        rolls_ ? std::min(Mixing(data_, first_, best.blocks.unit() * best.roll.run_blocks).least,
                          best.blocks.blocks / best.roll.run_blocks)
               : std::min(wanted_blocks(), in_lane);
    if (mixed >= wanted * 3 / 4) return;
    notes.warn(fmt::format(
        "the data looks sorted by class (about {} classes), and the order mixes only {} of the "
        "{} blocks that accuracy wants; {}{}",
        data_.sorted_classes, mixed, wanted, how_to_mix_more(options_),
        options_.block_size ? ", or lower `block-size`" : ""));
  }

  const OrderedData& data_;
  const MeasureBlocks& measure_;
  const Options& options_;
  const OrderKind& kind_;
  bool rolls_;
  OrderNeeds needs_;
  CostModel model_;
  BlockStats first_;
  std::optional<Stripes> stripes_;  // Unset for a new job with one lane.
};

}  // namespace

OrderSpec choose_order(const OrderedData& data, const MeasureBlocks& measure,
                       const Overheads& overheads, const Options& options, Notes& notes,
                       std::optional<Stripes> stripes) {
  return SizeChooser(data, measure, overheads, options, stripes).choose(notes);
}

}  // namespace forebay
