#include "runtime/plan/candidates.hpp"

#include <cmath>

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
  const int whole = std::max(0, std::ilogb(ratio));
  return whole + std::ldexp(ratio, -whole) - 1;
}

// The candidates that have runs of one length.
class Rolls {
 public:
  Rolls(const CostModel& model, const OrderedData& data, const Candidate& blocks, std::uint32_t run)
      : model_(model),
        data_(data),
        blocks_(blocks),
        run_(run),
        mixing_(data, blocks.blocks, blocks.blocks.unit() * run),
        least_(divide_up(mixing_.least, model.lanes())),
        all_(divide_up(blocks.blocks.blocks, model.lanes())) {}

  // These three count a lane's open runs.
  [[nodiscard]] std::uint64_t most_open() const {
    const std::uint64_t open =
        std::min(divide_up(all_, run_), divide_up(mixing_.plenty, model_.lanes()));
    const bool starts_late =
        open == all_ && all_ > least_ && blocks_.blocks.source_bytes > kMostBytesInFullShuffle;
    return starts_late ? open - 1 : open;
  }
  [[nodiscard]] std::uint64_t fewer_than(std::uint64_t open) const {
    return open > least_ ? std::max(least_, open - divide_up(open, 8)) : open - divide_up(open, 16);
  }
  // In thousandths, since longer runs need more.
  [[nodiscard]] std::uint64_t missing_from(std::uint64_t open) const {
    return open >= all_ ? 0 : divide_up(1000 * left_after(least_, open), least_);
  }

  [[nodiscard]] Candidate priced(std::uint64_t open) const {
    Candidate next = blocks_;
    next.roll = {open, run_};
    const bool is_sorted = data_.sorted_classes > 0;
    // Runs that are open for much of the epoch leave its start and its end with few classes.
    const bool lingers = is_sorted && open < all_ && open * run_ * kFewestLivesInEpoch > all_;
    next.missing_mix = missing_from(open) + (lingers ? 1 : 0);
    const CostModel::Price price = model_.price(next);
    // As for sub-datasets, only data that is known to be sorted may need much of the tier.
    next.missing_bytes =
        price.missing_bytes + (is_sorted || !price.is_past_dram ? 0 : price.lavish_window_bytes);
    next.needs_tier = price.is_past_dram;
    // Twice the runs are worth 1.5% of the rate. Shorter runs shuffle neighbours further apart,
    // which matters most where few runs are open.
    const auto mixed =
        static_cast<double>(open >= all_ ? 2 * mixing_.plenty : open * model_.lanes());
    next.cost = price.seconds * (1 - 0.015 * doublings(mixed / static_cast<double>(mixing_.least)) +
                                 (data_.looks_shuffled ? 0.03 : 0.005) * doublings(run_));
    return next;
  }

 private:
  const CostModel& model_;
  const OrderedData& data_;
  const Candidate& blocks_;
  std::uint32_t run_;
  Mixing mixing_;
  std::uint64_t least_;
  std::uint64_t all_;  // The blocks of a lane.
};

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

Candidate best_roll(const CostModel& model, const OrderedData& data, const Candidate& blocks,
                    std::span<const std::uint32_t> run_blocks) {
  if (const auto stated = stated_blocks(model, blocks.blocks)) {
    // Whether it fits is for the placement to say.
    Candidate only = Rolls(model, data, blocks, run_blocks.front()).priced(*stated);
    only.missing_bytes = 0;
    only.needs_tier = false;
    return only;
  }
  Candidate best = blocks;
  for (const std::uint32_t run : run_blocks) {
    const Rolls rolls(model, data, blocks, run);
    for (std::uint64_t open = rolls.most_open(); open > 0; open = rolls.fewer_than(open)) {
      if (best.missing_bytes == 0 && rolls.missing_from(open) > best.missing_mix) break;
      const Candidate next = rolls.priced(open);
      if (next.score() < best.score()) best = next;
    }
  }
  return best;
}

}  // namespace forebay
