#include "runtime/plan/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/options/image.hpp"
#include "base/options/table.hpp"
#include "cache/resident_layout.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

// More than this rarely helps: gathering is bound by memory.
constexpr std::uint32_t kMostDefaultThreads = 4;
// One parses a batch while the images of the other's are decoded.
constexpr std::uint32_t kGatherersForImages = 2;
// Enough work to hide the cost of waking a thread.
constexpr std::uint64_t kClaimBytes = 2 * kMiB;
// With small sub-datasets, a window still wants this much to keep a disk's queue full.
constexpr std::uint64_t kFewestWindowBlocks = 8;

class Placer {
 public:
  Placer(const Workload& workload, CacheRoom room, std::uint32_t blocks_per_read)
      : work_(workload),
        tier_bytes_(round_down(room.bytes)),
        window_room_(left_after(tier_bytes_, room.held_bytes)) {
    placement_.blocks_per_read = blocks_per_read;
    placement_.open_bytes = held_bytes_ = workload.open_bytes;
    if (blocks_per_read > 1) allow_for_long_reads(workload.roll.value());
  }

  Placement run() {
    const Strategy strategy = work_.options.strategy;
    const std::uint64_t all_bytes = work_.blocks.total_bytes;
    if (strategy == Strategy::sliding) {
      // If other jobs have left too little of the tier, the window is better off in DRAM.
      if (window_room_ >= std::max(window_needed(), kPageBytes) ||
          window_room_ > dram_for_blocks(Overheads::kFewestBuffers)) {
        const std::uint64_t share =
            std::max(window_needed(), stated_cache_bytes(work_.options) / work_.neighbours * 7 / 8);
        place_window_in_tier(std::min(std::max(window_wanted(), all_bytes),
                                      work_.neighbours > 1 ? share : window_room_));
      }
    } else if (strategy == Strategy::fixed) {
      place_resident_set(tier_bytes_);
    } else if (strategy == Strategy::automatic) {
      place_automatically();
    }
    size_staging();

    std::uint64_t spare = dram_for_blocks(placement_.ring_depth + 1);
    std::uint64_t for_staying = std::min(
        preloaded_in_dram(), left_after(spare, placement_.window_in_tier ? 0 : window_needed()));
    if (strategy == Strategy::automatic) {
      // The shim keeps half for the next dataset that it opens.
      const std::uint64_t shares = work_.shim ? 2 : 1;
      const bool rest_fits = streamed_bytes() <= spare / shares;
      const std::uint64_t window =
          rest_fits || placement_.window_in_tier ? 0 : dram_window_wanted();
      for_staying = std::max(for_staying, left_after(spare, window) / shares);
    }
    const std::uint32_t staying = fitting(placement_.resident_bytes + for_staying);
    placement_.dram_blocks = staying - placement_.resident_blocks;
    placement_.dram_resident_bytes = work_.slot_bytes(staying) - placement_.resident_bytes;
    spare -= placement_.dram_resident_bytes;
    // Even with nothing to stream: a block that another process is filling passes through it.
    if (!placement_.window_in_tier) placement_.window_bytes = std::min(spare, window_wanted());
    if (!placement_.window_in_tier) spare -= placement_.window_bytes;
    if (placement_.dram_blocks > 0 && streamed_bytes() == 0) {
      placement_.dram_slack_bytes =
          std::min(round_down(spare), work_.slack_for(placement_.dram_resident_bytes));
    }
    placement_.streamed_bytes = streamed_bytes();
    placement_.window_needed_bytes = window_needed();
    return placement_;
  }

 private:
  // Open runs that stay need no window. The window counts on no more of those than chance is nearly
  // sure to give.
  void allow_for_long_reads(const Roll& roll) {
    placement_.open_bytes =
        scale(work_.open_bytes, roll.most_held_blocks(placement_.blocks_per_read), roll.open_runs);
    const bool keeps =
        work_.options.strategy == Strategy::automatic || work_.options.strategy == Strategy::fixed;
    const std::uint64_t staying =
        keeps ? left_after(tier_bytes_ / work_.neighbours, placement_.open_bytes) : 0;
    const double missed = static_cast<double>(left_after(work_.blocks.total_bytes, staying)) /
                          static_cast<double>(work_.blocks.total_bytes);
    const double runs =
        static_cast<double>(work_.open_bytes) / static_cast<double>(work_.blocks.room_bytes);
    const double share = std::min(1.0, missed + 4 * std::sqrt(missed * (1 - missed) / runs));
    held_bytes_ = std::max(
        work_.open_bytes,
        round_up(static_cast<std::uint64_t>(share * static_cast<double>(placement_.open_bytes))));
  }

  void place_automatically() {
    const std::uint64_t dram = dram_for_blocks(Overheads::kFewestBuffers);
    if (!work_.shim && !is_cache_stated(work_.options) && !work_.packs_small_files &&
        work_.blocks.total_bytes <= dram_for_blocks(work_.overheads.most_buffers)) {
      return;
    }
    place_resident_set(tier_bytes_);
    const std::uint64_t least = work_.blocks.window_to_hold(held_bytes_);
    if (std::min(window_needed(), streamed_bytes()) <= dram || least > window_room_) return;
    // The window takes what it must; room to read ahead only up to half of the tier.
    place_window_in_tier(
        std::max(least, std::min(window_wanted(), round_down(tier_bytes_ / 2 / work_.neighbours))));
    // The first rank on a host leaves room for the others' windows.
    const std::uint64_t each =
        std::max(placement_.window_bytes, work_.blocks.window_to_hold(work_.neighbours_open_bytes));
    const std::uint64_t left = left_after(tier_bytes_, work_.neighbours * each);
    place_resident_set(std::max(left, tier_bytes_ - window_room_));
  }

  void place_window_in_tier(std::uint64_t bytes) {
    placement_.window_in_tier = true;
    placement_.window_bytes = std::min(bytes, window_room_);
  }

  void place_resident_set(std::uint64_t bytes) {
    placement_.resident_file_bytes = bytes;
    placement_.resident_blocks =
        work_.resident_within
            ? work_.resident_within(bytes)
            : fitting(left_after(bytes, resident::table_bytes(work_.blocks.blocks)));
    placement_.resident_bytes = work_.slot_bytes(placement_.resident_blocks);
  }

  // How many slots fit in `bytes`.
  [[nodiscard]] std::uint32_t fitting(std::uint64_t bytes) const {
    std::uint32_t count = 0;
    for (std::uint32_t step = 1U << 31U; step > 0; step /= 2) {
      if (count + step <= work_.blocks.blocks && work_.slot_bytes(count + step) <= bytes)
        count += step;
    }
    return count;
  }

  void size_staging() {
    const Overheads& overheads = work_.overheads;
    const std::optional<std::uint32_t> stated = work_.options.threads;
    std::uint64_t threads = stated.value_or(std::min(work_.cpus, kMostDefaultThreads));
    if (decodes_images(work_.options) && !work_.options.raw) {
      threads = kGatherersForImages;
      placement_.image_threads = stated.value_or(work_.cpus);
    }
    // A claim for each thread, one for the trainer to work through, and one to even out jitter.
    const std::uint64_t claims = threads + 2;
    const std::uint64_t wanted = claims * divide_up(kClaimBytes, overheads.buffer_bytes) + 1;

    // The window's needs come first: they decide whether the disk streams at all.
    std::uint64_t needed = placement_.window_in_tier ? 0 : window_needed();
    if (work_.options.strategy == Strategy::automatic) needed = std::min(needed, streamed_bytes());
    const std::uint64_t dram = dram_for_blocks(Overheads::kFewestBuffers);
    if (needed <= dram) needed = std::min(dram, needed + preloaded_in_dram());
    const std::uint64_t affordable =
        Overheads::kFewestBuffers +
        (needed <= dram ? dram - needed : dram) / overheads.buffer_bytes;

    placement_.ring_depth = std::min({wanted, overheads.most_buffers, affordable}) - 1;
    placement_.batches_per_claim = std::max<std::uint64_t>(1, placement_.ring_depth / claims);
    placement_.threads = static_cast<std::uint32_t>(std::min(threads, placement_.ring_depth));
  }

  [[nodiscard]] std::uint64_t dram_for_blocks(std::uint64_t buffers) const {
    if (work_.shim) {
      // An eighth, where a loader has its staging buffers, is left for the next dataset too.
      const std::uint64_t bytes =
          left_after(work_.shim->dram_bytes, Overheads::table_bytes(work_.blocks));
      const std::uint64_t least = std::min(bytes, work_.blocks.window_to_hold(work_.open_bytes));
      return round_down(std::max(least, bytes - bytes / 8));
    }
    return round_down(
        left_after(work_.options.dram.bytes, work_.overheads.total_bytes(buffers, work_.blocks)));
  }
  [[nodiscard]] std::uint64_t preloaded_in_dram() const {
    return left_after(work_.preloaded_bytes, placement_.resident_bytes);
  }
  [[nodiscard]] std::uint64_t streamed_bytes() const {
    return work_.blocks.total_bytes - placement_.resident_bytes - placement_.dram_resident_bytes;
  }
  // A block may be open twice only in stored order, where too small a window is no error.
  [[nodiscard]] std::uint64_t window_needed() const {
    const std::uint64_t streamed_blocks =
        work_.blocks.blocks - placement_.resident_blocks - placement_.dram_blocks;
    const std::uint64_t all =
        work_.roll ? streamed_blocks * work_.blocks.room_bytes : streamed_bytes();
    return work_.blocks.window_to_hold(std::min(held_bytes_, all));
  }
  // What is in use, and what comes next: a sub-dataset, or two rounds.
  [[nodiscard]] std::uint64_t window_wanted() const {
    if (!work_.roll) return window_for(2 * work_.open_bytes);
    const std::uint64_t ahead = 2 * work_.open_bytes / work_.roll->rounds_of_block();
    const std::uint64_t streamed = std::max(streamed_bytes(), work_.blocks.total_bytes / 8);
    const auto missed = [&](std::uint64_t bytes) {
      return scale(bytes, streamed, work_.blocks.total_bytes);
    };
    // Requests under way gain more than the few blocks that could stay in their place.
    const std::uint64_t under_way = work_.is_remote
                                        ? room_for_requests()
                                        : std::min(work_.read_ahead_bytes, placement_.open_bytes);
    return window_for(
        std::max(held_bytes_, missed(placement_.open_bytes) + std::max(missed(ahead), under_way)));
  }
  // A block in flight takes `room_bytes` of the window, however few bytes it reads. The result is
  // at most twice the read-ahead, or well-compressed data would turn all of `dram` into a window.
  [[nodiscard]] std::uint64_t room_for_requests() const {
    const std::uint64_t read = std::max<std::uint64_t>(1, work_.blocks.source_bytes);
    const std::uint64_t rooms = work_.blocks.blocks * work_.blocks.room_bytes;
    return scale(work_.read_ahead_bytes, std::clamp(rooms, read, 2 * read), read);
  }
  [[nodiscard]] std::uint64_t window_for(std::uint64_t bytes) const {
    return std::max(
        work_.blocks.window_to_hold(bytes),
        kFewestWindowBlocks * std::min(work_.blocks.block_bytes, work_.blocks.largest_block_bytes));
  }
  // What is better spent on the window than on blocks that stay.
  [[nodiscard]] std::uint64_t dram_window_wanted() const {
    if (kind_of(work_.options.order).streams_evenly) {
      // The shim has DRAM left over, from which the window would grow to this anyway.
      if (work_.shim || work_.roll) return window_wanted();
      // The deal gives each sub-dataset its share of the blocks that are not resident.
      const std::uint64_t missed =
          scale(work_.open_bytes, streamed_bytes(), work_.blocks.total_bytes);
      return window_for(std::max(work_.open_bytes, 2 * missed));
    }
    const bool streams = window_needed() <= dram_for_blocks(placement_.ring_depth + 1);
    return streams ? window_wanted() : 0;
  }

  const Workload& work_;
  std::uint64_t tier_bytes_;
  std::uint64_t window_room_;  // In the tier.
  std::uint64_t held_bytes_;   // The most that the window must hold at once.
  Placement placement_;
};

}  // namespace

Placement place(const Workload& workload, CacheRoom room) {
  const auto with_reads_of = [&](std::uint32_t blocks) {
    Placement placement = Placer(workload, room, blocks).run();
    placement.window_bytes = round_down(placement.window_bytes);
    return placement;
  };
  // On a hard disk, in bytes. If nothing streams, the first epoch still gains by long reads.
  const auto cost_of = [&](const Placement& placement) {
    const BlockStats& blocks = workload.blocks;
    const auto with_seeks = [&](std::uint64_t bytes) {
      return scale(
          bytes, blocks.source_bytes + blocks.blocks * kBytesWorthASeek / placement.blocks_per_read,
          blocks.total_bytes);
    };
    return with_seeks(placement.streamed_bytes + blocks.total_bytes / 16);
  };
  Placement best = with_reads_of(1);
  if (!workload.roll || workload.shim || workload.is_remote) return best;
  const std::uint32_t run_blocks = workload.roll->run_blocks;
  for (std::uint32_t blocks = 2; blocks <= run_blocks; ++blocks) {
    // Otherwise shorter reads take no more seeks.
    if (divide_up(run_blocks, blocks) == divide_up(run_blocks, blocks - 1)) continue;
    const Placement next = with_reads_of(blocks);
    // Where seeks are cheap, a window that displaces resident blocks is a plain loss.
    const bool is_modest =
        workload.options.strategy == Strategy::sliding
            ? next.window_in_tier
            : !next.window_in_tier || next.window_bytes * workload.neighbours <=
                                          stated_cache_bytes(workload.options) / 10 * 3;
    if (next.streams() && is_modest && cost_of(next) < cost_of(best)) best = next;
  }
  return best;
}

const char* how_to_stream(Order order) {
  if (!kind_of(order).has_sub_datasets)
    return "raise `cache-size` or `dram`, or set `order` to rolling";
  return "raise `dram`, make room in the cache, or state a smaller `sub-dataset-size`, the same on "
         "every rank";
}

void require_workable_budgets(const Workload& workload, std::uint64_t tier_bytes,
                              std::uint64_t index_bytes) {
  const Options& options = workload.options;
  const Overheads& overheads = workload.overheads;
  const Placement placement = place(workload, {tier_bytes});
  const OrderKind& kind = kind_of(options.order);
  // Sizes that ignore the budgets are no fault of the user's, and only cost speed.
  const bool must_stream =
      kind.streams_evenly &&
      (options.sub_dataset_size || !kind.ranks_ignore_budgets || options.lanes.value_or(1) == 1);
  const bool sliding = options.strategy == Strategy::sliding;
  const std::uint64_t window =
      must_stream && !placement.streams() ? placement.window_needed_bytes : 0;
  const std::uint64_t besides = overheads.total_bytes(Overheads::kFewestBuffers, workload.blocks);

  if (besides > options.dram.bytes || (window > 0 && !sliding)) {
    const std::uint64_t in_dram = sliding ? 0 : window;
    const std::uint64_t staging = overheads.staging_bytes(Overheads::kFewestBuffers);
    throw OptionError(fmt::format(
        "dram: {} is too small: staging needs {}, the window {}, and tables and single reads {}; "
        "set `dram` to at least {}, or {}{}",
        format_size(options.dram.bytes), format_size(staging), format_size(in_dram),
        format_size(besides - staging), format_option_size(overheads.least_dram(besides + in_dram)),
        Overheads::table_bytes(workload.blocks) > staging + in_dram
            ? "raise `block-size`"
            : "lower `batch-size`, `sub-dataset-size` or `block-size`",
        workload.blocks.largest_block_bytes > workload.blocks.block_bytes
            ? fmt::format(" (but each of these must hold the largest record, of {})",
                          format_size(workload.blocks.largest_block_bytes))
            : ""));
  }
  if (sliding && must_stream && (window > 0 || !placement.window_in_tier)) {
    throw OptionError(fmt::format(
        "cache-size: {} is too small: a sliding window needs {}, and the index and any unpacked "
        "copy {}; set `cache-size` to at least {}, or lower `sub-dataset-size` or `block-size`",
        format_size(stated_cache_bytes(options)), format_size(placement.window_needed_bytes),
        format_size(index_bytes), format_option_size(placement.window_needed_bytes + index_bytes)));
  }
}

}  // namespace forebay
