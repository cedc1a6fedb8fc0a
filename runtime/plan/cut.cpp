#include "runtime/plan/cut.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "base/option_table.hpp"

namespace forebay {
namespace {

// A disk spends 7% of its time seeking between blocks of this size.
constexpr std::uint64_t kLargestBlockBytes = 16 * kMiB;

constexpr std::uint64_t kSmallestBlockBytes = 64 * kKiB;
// So that a share of a small dataset can still be cached.
constexpr std::uint64_t kFewestBlocksInAll = 16;

constexpr std::uint64_t kFewestBlocksInLane = 4;

// Blocks in a sub-dataset. On data that is already shuffled, more only delay the first batch. But
// data may be sorted by what no label shows, and with ten classes, 16 halve what 12 lose to that.
constexpr std::uint64_t kFewestBlocks = 12;
constexpr std::uint64_t kEnoughBlocks = 16;
constexpr std::uint64_t kPlentyOfBlocks = 32;
constexpr std::uint64_t kBlocksPerSortedClass = 3;
// Past this, classes are usually so small that each block holds many.
constexpr std::uint64_t kMostSortedClasses = 1024;

// The cut may not depend on how ranks are placed, so it allows for this many on one host's cache.
constexpr std::uint64_t kRanksOnAHost = 8;

class Cutter {
 public:
  Cutter(const CutInto& cut_into, std::uint64_t sorted_classes, const Overheads& overheads,
         const Options& options)
      : cut_into_(cut_into),
        overheads_(overheads),
        options_(options),
        lanes_(options.lanes.value_or(1)),
        own_lanes_(lanes_ / options.world_size.value_or(1)),
        sorted_((options.order == Order::sub_dataset || options.order == Order::balanced) &&
                sorted_classes > 0),
        wanted_blocks_(std::max(
            kFewestBlocks, sorted_
                               ? (options.order == Order::balanced ? 1 : kBlocksPerSortedClass) *
                                     std::min(sorted_classes, kMostSortedClasses)
                               : 0)),
        geometry_(cut_into(options.block_size.value_or(kLargestBlockBytes).bytes)) {}

  Cut cut() {
    const std::uint64_t fewest =
        std::max(kFewestBlocksInAll,
                 lanes_ == 1 ? 0 : lanes_ * (sorted_ ? wanted_blocks_ : kFewestBlocksInLane));
    const std::uint64_t full_block_bytes =
        options_.block_size ? geometry_.block_bytes
                            : std::clamp(std::bit_floor(geometry_.total_bytes / fewest),
                                         kSmallestBlockBytes, kLargestBlockBytes);
    if (!options_.block_size) shrink_blocks(full_block_bytes);
    Cut cut = group_blocks(full_block_bytes);
    // Sub-datasets come out equal, so 63 blocks with room for 30 make three of only 21.
    const bool is_rounded_down = mixes_too_little(cut) && cut.blocks_each > mixed_blocks(cut);
    if (!is_rounded_down || options_.block_size || options_.sub_dataset_size ||
        geometry_.block_bytes == kSmallestBlockBytes) {
      return cut;
    }
    geometry_ = cut_into_(geometry_.block_bytes / 2);
    return group_blocks(full_block_bytes);
  }

  [[nodiscard]] std::uint64_t mixed_blocks(const Cut& cut) const {
    return divide_up(divide_up(cut.geometry.blocks, lanes_), cut.sub_datasets);
  }
  [[nodiscard]] std::uint64_t blocks_to_mix(const Cut& cut) const {
    return std::min(wanted_blocks_, divide_up(cut.geometry.blocks, lanes_));
  }
  [[nodiscard]] bool mixes_too_little(const Cut& cut) const {
    return sorted_ && options_.order == Order::sub_dataset && cut.sub_datasets > 1 &&
           mixed_blocks(cut) < blocks_to_mix(cut) * 3 / 4;
  }

 private:
  [[nodiscard]] Cut group_blocks(std::uint64_t full_block_bytes) const {
    const std::uint64_t blocks = geometry_.blocks;
    // Records larger than the block size make blocks that are.
    const std::uint64_t unit =
        std::max(geometry_.block_bytes, divide_up(geometry_.total_bytes, blocks));
    const std::uint64_t each =
        options_.sub_dataset_size
            ? std::max<std::uint64_t>(1, options_.sub_dataset_size->bytes / unit)
            : blocks_in_sub_dataset(unit, window_room(std::max(full_block_bytes, unit)));
    return {geometry_, each * unit, divide_up(divide_up(blocks, lanes_), each), each};
  }

  [[nodiscard]] std::uint64_t own_bytes() const {
    return scale(geometry_.total_bytes, own_lanes_, lanes_);
  }

  [[nodiscard]] std::uint64_t dram_room() const {
    return left_after(options_.dram.bytes,
                      overheads_.total_bytes(overheads_.most_buffers, geometry_));
  }
  // The index lies in the cache too.
  [[nodiscard]] std::uint64_t whole_tier_room() const {
    return left_after(stated_cache_bytes(options_), round_up(16 * geometry_.records) + kPageBytes);
  }
  // This rank's part of it.
  [[nodiscard]] std::uint64_t tier_room() const {
    return whole_tier_room() / std::min(lanes_ / own_lanes_, kRanksOnAHost);
  }
  // The default directory may be on the data's own disk, and then goes unused.
  [[nodiscard]] bool shares_tier() const {
    return options_.strategy == Strategy::automatic && names_cache(options_);
  }

  // One sub-dataset in use, and half of the next on its way. Sorted data cannot spare room for the
  // blocks of those that are resident, but a window must still hold one that has none.
  [[nodiscard]] std::uint64_t window_wanted(std::uint64_t block_bytes) const {
    const std::uint64_t in_use = own_lanes_ * wanted_blocks_ * block_bytes;
    std::uint64_t bytes = in_use * 3 / 2;
    if (sorted_ && shares_tier()) {
      const double resident = static_cast<double>(tier_room()) /
                              static_cast<double>(std::max<std::uint64_t>(1, own_bytes()));
      bytes = std::max(
          in_use + 2 * own_lanes_ * block_bytes,
          static_cast<std::uint64_t>(static_cast<double>(bytes) * std::max(0.0, 1 - resident)));
    }
    return std::min(bytes, own_bytes() + 2 * own_lanes_ * block_bytes);
  }

  // What the stated budgets leave for a window. DRAM decides while it suffices, so that strategies
  // agree on the order wherever they can.
  [[nodiscard]] std::uint64_t window_room(std::uint64_t block_bytes) const {
    const std::uint64_t in_dram = dram_room();
    const bool dram_suffices = in_dram >= window_wanted(block_bytes);
    if (options_.strategy == Strategy::sliding)
      return dram_suffices ? std::min(in_dram, tier_room()) : tier_room();
    if (dram_suffices || !shares_tier()) return in_dram;
    if (sorted_) return cheapest_window(block_bytes, in_dram);
    // A window in the tier displaces resident blocks, which only accuracy is worth many of.
    return tier_room() / 4 >= 2 * in_dram ? tier_room() / 4 : in_dram;
  }

  // Sorted data needs its number of blocks, whatever that costs. Small ones cost seeks; large ones
  // need a window in the tier, and what that displaces is read in every epoch.
  [[nodiscard]] std::uint64_t cheapest_window(std::uint64_t block_bytes,
                                              std::uint64_t in_dram) const {
    std::uint64_t best = std::max(in_dram, tier_room());
    double least_cost = std::numeric_limits<double>::infinity();
    const std::uint64_t smallest = options_.block_size ? block_bytes : kSmallestBlockBytes;
    for (std::uint64_t bytes = block_bytes; bytes >= smallest; bytes /= 2) {
      const std::uint64_t wanted = window_wanted(bytes);
      if (wanted > std::max(in_dram, tier_room())) continue;
      const std::uint64_t in_tier =
          std::max(wanted, std::min(2 * own_lanes_ * wanted_blocks_ * bytes, tier_room() / 2));
      const std::uint64_t staying =
          wanted <= in_dram ? tier_room() : tier_room() - in_tier + in_dram;
      const double cost = static_cast<double>(left_after(own_bytes(), staying)) *
                          static_cast<double>(bytes + kBytesWorthASeek) /
                          static_cast<double>(bytes);
      if (cost >= least_cost) continue;
      least_cost = cost;
      best = wanted <= in_dram ? in_dram : in_tier;
      if (wanted <= in_dram) break;
    }
    return best;
  }

  void shrink_blocks(std::uint64_t bytes) {
    const std::optional<Size>& stated = options_.sub_dataset_size;
    const std::uint64_t room = window_room(bytes);
    // Halving the blocks doubles their tables, which on a huge dataset outweigh the window.
    const auto is_worth_halving = [&] {
      return window_wanted(bytes) > room &&
             window_wanted(bytes) / 2 >
                 Overheads::table_bytes(geometry_) * (geometry_.block_bytes / bytes);
    };
    while (bytes > kSmallestBlockBytes &&
           (stated ? wanted_blocks_ * bytes > stated->bytes : is_worth_halving())) {
      bytes /= 2;
    }
    if (stated) bytes = std::min(bytes, round_down(stated->bytes));
    if (bytes != geometry_.block_bytes) geometry_ = cut_into_(bytes);
  }

  // The most in a sub-dataset, if a window in DRAM holds only what two find missing from the cache,
  // which all ranks may have to share. In the tier, more blocks would displace resident ones.
  [[nodiscard]] std::uint64_t blocks_beside_cache(std::uint64_t unit, std::uint64_t room) const {
    const bool has_cache = options_.strategy != Strategy::none && names_cache(options_);
    if (!has_cache || options_.order != Order::sub_dataset || room > dram_room() / own_lanes_)
      return 0;
    const std::uint64_t all = geometry_.total_bytes;
    const std::uint64_t missed = left_after(all, whole_tier_room());
    const std::uint64_t blocks = scale(left_after(room / unit, 1), all, std::max(all, 2 * missed));
    if (options_.strategy != Strategy::sliding) return blocks;
    // It misses everything, so it agrees with the others only while it can still read half ahead.
    return std::min(blocks, tier_room() / own_lanes_ / unit * 2 / 3);
  }

  [[nodiscard]] std::uint64_t blocks_in_sub_dataset(std::uint64_t unit, std::uint64_t room) const {
    room /= own_lanes_;
    // A lane may start and end within blocks.
    const std::uint64_t blocks = divide_up(geometry_.blocks, lanes_) + (lanes_ > 1 ? 2 : 0);
    const auto largest_with = [&](std::uint64_t each) {
      return lanes_ > 1 ? each * geometry_.largest_block_bytes
                        : geometry_.largest_sub_dataset_bytes(divide_up(blocks, each));
    };
    const std::uint64_t plenty = std::max(kPlentyOfBlocks, 2 * wanted_blocks_);
    // Sub-datasets come out equal, so 33 blocks at 30 each would make two of only 17.
    const std::uint64_t least =
        sorted_ ? divide_up(blocks, std::max<std::uint64_t>(1, blocks / wanted_blocks_))
                : std::clamp(blocks_beside_cache(unit, room), kFewestBlocks, kEnoughBlocks);
    std::uint64_t each = std::min(blocks, std::clamp(room / unit / 2, least, plenty));
    while (each > 1 && geometry_.window_to_hold(largest_with(each)) > room) {
      each -= divide_up(each, 16);
    }
    return each;
  }

  const CutInto& cut_into_;
  const Overheads& overheads_;
  const Options& options_;
  std::uint64_t lanes_;
  std::uint64_t own_lanes_;
  bool sorted_;
  std::uint64_t wanted_blocks_;
  Geometry geometry_;
};

const char* how_to_mix_more(const Options& options) {
  if (options.sub_dataset_size) return "raise `sub-dataset-size`";
  if (options.strategy == Strategy::sliding) return "raise `cache-size`";
  if (options.strategy != Strategy::automatic) return "raise `dram`";
  return names_cache(options) ? "raise `dram` or `cache-size`" : "raise `dram`, or name a `cache`";
}

}  // namespace

Cut choose_cut(const CutInto& cut_into, std::uint64_t sorted_classes, const Overheads& overheads,
               const Options& options, Notes& notes) {
  Cutter cutter(cut_into, sorted_classes, overheads, options);
  Cut cut = cutter.cut();
  if (cutter.mixes_too_little(cut)) {
    notes.warn(fmt::format(
        "the data looks sorted by class (about {} classes), and a sub-dataset mixes only {} of the "
        "{} blocks that accuracy wants; {}{}",
        sorted_classes, cutter.mixed_blocks(cut), cutter.blocks_to_mix(cut),
        how_to_mix_more(options), options.block_size ? ", or lower `block-size`" : ""));
  }
  return cut;
}

}  // namespace forebay
