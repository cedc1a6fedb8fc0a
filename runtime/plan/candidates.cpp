#include "runtime/plan/candidates.hpp"

#include "runtime/plan/mixing.hpp"

namespace forebay {
namespace {

// A full shuffle reads all of the data before its first batch.
constexpr std::uint64_t kMostBytesInFullShuffle = 512 * kMiB;
constexpr std::uint64_t kFewestLivesInEpoch = 6;

std::optional<std::uint64_t> stated_blocks(const CostModel& model, const BlockStats& blocks) {
  const std::optional<Size> size = model.options().sub_dataset_size;
  return size ? std::optional(std::max<std::uint64_t>(1, size->bytes / blocks.unit()))
              : std::nullopt;
}

// About log2, but the same on every machine.
double doublings(double ratio) {
  double count = 0;
  for (; ratio > 2; ratio /= 2) ++count;
  return count + ratio - 1;
}

}  // namespace

Candidate best_sub_datasets(const CostModel& model, Candidate blocks, std::uint64_t wanted,
                            bool is_sorted) {
  const auto mixed_in = [&](const Candidate& candidate) {
    return divide_up(divide_up(candidate.blocks.blocks, model.lanes()),
                     model.sub_datasets(candidate));
  };
  const auto mixing = [&](std::uint64_t each) {
    Candidate next = blocks;
    next.roll = {each};
    next.missing_mix = model.sub_datasets(next) == 1 ? 0 : left_after(wanted, mixed_in(next));
    return next;
  };
  if (const auto each = stated_blocks(model, blocks.blocks)) return mixing(*each);

  Candidate best = blocks;
  // More would only delay the first batch.
  const std::uint64_t plenty = std::max<std::uint64_t>(32, 2 * wanted);
  for (std::uint64_t each = std::min(plenty, model.pieces_in_lane(blocks.blocks)); each > 0;
       each -= divide_up(each, 32)) {
    Candidate next = mixing(each);
    if (best.missing_bytes == 0 && next.missing_mix > best.missing_mix) break;
    const CostModel::Price price = model.price(next);
    // A window in the tier displaces resident blocks. Where seeks are cheap that is a plain loss,
    // so only sorted data may spend over a quarter of the tier on it.
    next.missing_bytes = price.missing_bytes + (is_sorted ? 0 : price.lavish_window_bytes);
    // A third more than the wanted blocks halves what sorted data loses in accuracy, which is worth
    // 3% of the rate. Further blocks are worth a little.
    const std::uint64_t mixed = model.sub_datasets(next) == 1 ? 3 * wanted : mixed_in(next);
    const double mix = static_cast<double>(mixed) / static_cast<double>(wanted);
    next.cost = price.seconds * (1 + 1 / (8 * std::min(mix, 4.0 / 3)) - mix / 200) *
                (price.is_past_dram ? 1.1 : 1);
    if (next.score() <= best.score()) best = next;
  }
  return best;
}

Candidate best_roll(const CostModel& model, const OrderedData& data, Candidate blocks,
                    std::span<const std::uint32_t> run_blocks) {
  const BlockStats& stats = blocks.blocks;
  Candidate best = blocks;
  for (const std::uint32_t run : run_blocks) {
    const Mixing mixing(data, stats, stats.unit() * run);
    const std::uint64_t least = divide_up(mixing.least, model.lanes());
    const std::uint64_t all = divide_up(stats.blocks, model.lanes());
    const auto stated = stated_blocks(model, stats);
    std::uint64_t open = std::min(divide_up(all, run), divide_up(mixing.plenty, model.lanes()));
    if (open == all && all > least && stats.source_bytes > kMostBytesInFullShuffle) --open;
    for (open = stated.value_or(open); open > 0;
         open = open > least ? std::max(least, open - divide_up(open, 8))
                             : open - divide_up(open, 16)) {
      Candidate next = blocks;
      next.roll = {open, run};
      // As a share, since longer runs need more.
      next.missing_mix = open >= all ? 0 : divide_up(1000 * left_after(least, open), least);
      if (best.missing_bytes == 0 && next.missing_mix > best.missing_mix) break;
      // Runs that are open for much of the epoch leave its start and its end with few classes.
      if (data.sorted_classes > 0 && open < all && open * run * kFewestLivesInEpoch > all)
        ++next.missing_mix;
      const CostModel::Price price = model.price(next);
      // As for sub-datasets, only data that is known to be sorted may need much of the tier.
      const bool may_be_lavish = data.sorted_classes > 0 || !price.is_past_dram;
      next.missing_bytes =
          stated ? 0 : price.missing_bytes + (may_be_lavish ? 0 : price.lavish_window_bytes);
      next.needs_tier = price.is_past_dram && !stated;
      // Twice the runs are worth 1.5% of the rate. Shorter runs shuffle neighbours further
      // apart, which matters most where few runs are open.
      const auto mixed =
          static_cast<double>(open >= all ? 2 * mixing.plenty : open * model.lanes());
      next.cost =
          price.seconds * (1 - 0.015 * doublings(mixed / static_cast<double>(mixing.least)) +
                           (data.looks_shuffled ? 0.03 : 0.005) * doublings(run));
      if (next.score() < best.score()) best = next;
      if (stated) break;
    }
  }
  return best;
}

}  // namespace forebay
