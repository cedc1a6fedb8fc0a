#include "runtime/plan/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/image_options.hpp"
#include "base/option_table.hpp"
#include "cache/resident_set.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

// More than this rarely helps: gathering is bound by memory.
constexpr std::uint32_t kMostDefaultThreads = 4;
// One parses a batch while the images of the other's are decoded.
constexpr std::uint32_t kGatherersForImages = 2;
// Enough work to hide the cost of waking a thread.
constexpr std::uint64_t kClaimBytes = kMiB;
// With small sub-datasets, a window still wants this much to keep a disk's queue full.
constexpr std::uint64_t kFewestWindowBlocks = 8;

class Planner {
 public:
  Planner(const PlanInputs& inputs, CacheRoom room)
      : in_(inputs),
        tier_bytes_(round_down(room.bytes)),
        window_room_(left_after(tier_bytes_, room.held_bytes)) {}

  Plan plan() {
    const Strategy strategy = in_.options.strategy;
    const std::uint64_t all_bytes = in_.geometry.total_bytes;
    if (strategy == Strategy::sliding) {
      // Scraps that other jobs have left are no use, if DRAM can do better.
      if (window_room_ >= std::max(window_needed(), kPageBytes) ||
          window_room_ > dram_for_blocks(Overheads::kFewestBuffers)) {
        const std::uint64_t share =
            std::max(window_needed(), stated_cache_bytes(in_.options) / in_.neighbours * 7 / 8);
        place_window_in_tier(std::min(std::max(window_wanted(), all_bytes),
                                      in_.neighbours > 1 ? share : window_room_));
      }
    } else if (strategy == Strategy::fixed) {
      place_resident_set(tier_bytes_);
    } else if (strategy == Strategy::automatic) {
      plan_automatically();
    }
    plan_staging();

    std::uint64_t spare = dram_for_blocks(plan_.ring_depth + 1);
    std::uint64_t for_staying =
        std::min(standing_in_dram(), left_after(spare, plan_.window_in_tier ? 0 : window_needed()));
    if (strategy == Strategy::automatic) {
      // A host keeps half for the next dataset that it opens.
      const std::uint64_t shares = in_.hosting ? 2 : 1;
      const bool rest_fits = streamed_bytes() <= spare / shares;
      const std::uint64_t window = rest_fits || plan_.window_in_tier ? 0 : dram_window_wanted();
      for_staying = std::max(for_staying, left_after(spare, window) / shares);
    }
    const std::uint32_t staying = fitting(plan_.resident_bytes + for_staying);
    plan_.dram_blocks = staying - plan_.resident_blocks;
    plan_.dram_resident_bytes = in_.ranked_bytes(staying) - plan_.resident_bytes;
    spare -= plan_.dram_resident_bytes;
    // Even with nothing to stream: a block that another process is filling passes through it.
    if (!plan_.window_in_tier) plan_.window_bytes = std::min(spare, window_wanted());
    plan_.streamed_bytes = streamed_bytes();
    plan_.window_needed_bytes = window_needed();
    return plan_;
  }

 private:
  void plan_automatically() {
    const std::uint64_t dram = dram_for_blocks(Overheads::kFewestBuffers);
    if (!in_.hosting && !names_cache(in_.options) &&
        in_.geometry.total_bytes <= dram_for_blocks(in_.overheads.most_buffers)) {
      return;
    }
    place_resident_set(tier_bytes_);
    const std::uint64_t least = in_.geometry.window_to_hold(in_.open_bytes);
    if (std::min(window_needed(), streamed_bytes()) <= dram || least > window_room_) return;
    // The window takes what it must; room to read ahead only up to half of the tier.
    place_window_in_tier(
        std::max(least, std::min(window_wanted(), round_down(tier_bytes_ / 2 / in_.neighbours))));
    // The first rank on a host leaves room for the others' windows.
    const std::uint64_t each =
        std::max(plan_.window_bytes, in_.geometry.window_to_hold(in_.neighbours_open_bytes));
    const std::uint64_t left = left_after(tier_bytes_, in_.neighbours * each);
    place_resident_set(std::max(left, tier_bytes_ - window_room_));
  }

  void place_window_in_tier(std::uint64_t bytes) {
    plan_.window_in_tier = true;
    plan_.window_bytes = std::min(bytes, window_room_);
  }

  void place_resident_set(std::uint64_t bytes) {
    plan_.resident_file_bytes = bytes;
    plan_.resident_blocks =
        in_.resident_within
            ? in_.resident_within(bytes)
            : fitting(left_after(bytes, ResidentSet::table_bytes(in_.geometry.blocks)));
    plan_.resident_bytes = in_.ranked_bytes(plan_.resident_blocks);
  }

  // How many of the best-ranked blocks fit in `bytes`.
  [[nodiscard]] std::uint32_t fitting(std::uint64_t bytes) const {
    std::uint32_t count = 0;
    for (std::uint32_t step = 1U << 31U; step > 0; step /= 2) {
      if (count + step <= in_.geometry.blocks && in_.ranked_bytes(count + step) <= bytes)
        count += step;
    }
    return count;
  }

  void plan_staging() {
    const Overheads& overheads = in_.overheads;
    const std::optional<std::uint32_t> stated = in_.options.threads;
    std::uint64_t threads = stated.value_or(std::min(in_.cpus, kMostDefaultThreads));
    if (decodes_images(in_.options) && !in_.options.raw) {
      threads = kGatherersForImages;
      plan_.image_threads = stated.value_or(in_.cpus);
    }
    // A claim for each thread, one for the trainer to work through, and one to even out jitter.
    const std::uint64_t claims = threads + 2;
    const std::uint64_t wanted = claims * divide_up(kClaimBytes, overheads.buffer_bytes) + 1;

    // The window's needs come first: they decide whether the disk streams at all.
    std::uint64_t needed = plan_.window_in_tier ? 0 : window_needed();
    if (in_.options.strategy == Strategy::automatic) needed = std::min(needed, streamed_bytes());
    const std::uint64_t dram = dram_for_blocks(Overheads::kFewestBuffers);
    if (needed <= dram) needed = std::min(dram, needed + standing_in_dram());
    const std::uint64_t affordable =
        Overheads::kFewestBuffers +
        (needed <= dram ? dram - needed : dram) / overheads.buffer_bytes;

    plan_.ring_depth = std::min({wanted, overheads.most_buffers, affordable}) - 1;
    plan_.batches_per_claim = std::max<std::uint64_t>(1, plan_.ring_depth / claims);
    plan_.threads = static_cast<std::uint32_t>(std::min(threads, plan_.ring_depth));
  }

  [[nodiscard]] std::uint64_t dram_for_blocks(std::uint64_t buffers) const {
    if (in_.hosting) {
      // An eighth, where a loader has its staging buffers, is left for the next dataset too.
      const std::uint64_t bytes =
          left_after(in_.hosting->dram_bytes, Overheads::table_bytes(in_.geometry));
      const std::uint64_t least = std::min(bytes, in_.geometry.window_to_hold(in_.open_bytes));
      return round_down(std::max(least, bytes - bytes / 8));
    }
    return round_down(
        left_after(in_.options.dram.bytes, in_.overheads.total_bytes(buffers, in_.geometry)));
  }
  [[nodiscard]] std::uint64_t standing_in_dram() const {
    return left_after(in_.standing_bytes, plan_.resident_bytes);
  }
  [[nodiscard]] std::uint64_t streamed_bytes() const {
    return in_.geometry.total_bytes - plan_.resident_bytes - plan_.dram_resident_bytes;
  }
  // A block may be open twice only in stored order, where too small a window is no error.
  [[nodiscard]] std::uint64_t window_needed() const {
    return in_.geometry.window_to_hold(std::min(in_.open_bytes, streamed_bytes()));
  }
  // The largest sub-dataset in use, and the next one arriving.
  [[nodiscard]] std::uint64_t window_wanted() const { return window_for(2 * in_.open_bytes); }
  [[nodiscard]] std::uint64_t window_for(std::uint64_t bytes) const {
    return std::max(
        in_.geometry.window_to_hold(bytes),
        kFewestWindowBlocks * std::min(in_.geometry.block_bytes, in_.geometry.largest_block_bytes));
  }
  // What is better spent on the window than on blocks that stay.
  [[nodiscard]] std::uint64_t dram_window_wanted() const {
    if (in_.options.order == Order::sub_dataset) {
      // A host has DRAM left over, from which the window would grow to this anyway.
      if (in_.hosting) return window_wanted();
      // The deal gives each sub-dataset its share of the blocks that are not resident.
      const std::uint64_t missed =
          scale(in_.open_bytes, streamed_bytes(), in_.geometry.total_bytes);
      return window_for(std::max(in_.open_bytes, 2 * missed));
    }
    const bool streams = window_needed() <= dram_for_blocks(plan_.ring_depth + 1);
    return streams ? window_wanted() : 0;
  }

  const PlanInputs& in_;
  std::uint64_t tier_bytes_;
  std::uint64_t window_room_;  // In the tier.
  Plan plan_;
};

}  // namespace

Plan make_plan(const PlanInputs& inputs, CacheRoom room) {
  Plan plan = Planner(inputs, room).plan();
  plan.window_bytes = round_down(plan.window_bytes);
  return plan;
}

const char* how_to_stream(Order order) {
  if (order == Order::full || order == Order::stored)
    return "raise `cache-size` or `dram`, or set `order` to sub-dataset";
  return "make room in the cache, lower `cache-size` to the room that it has, or raise `dram`";
}

void require_workable_budgets(const PlanInputs& inputs, std::uint64_t tier_bytes,
                              std::uint64_t index_bytes) {
  const Options& options = inputs.options;
  const Overheads& overheads = inputs.overheads;
  const Plan plan = make_plan(inputs, {tier_bytes});
  const bool must_stream = options.order == Order::sub_dataset;
  const bool sliding = options.strategy == Strategy::sliding;
  const std::uint64_t window = must_stream && !plan.streams() ? plan.window_needed_bytes : 0;
  const std::uint64_t besides = overheads.total_bytes(Overheads::kFewestBuffers, inputs.geometry);

  if (besides > options.dram.bytes || (window > 0 && !sliding)) {
    const std::uint64_t in_dram = sliding ? 0 : window;
    const std::uint64_t staging = overheads.staging_bytes(Overheads::kFewestBuffers);
    throw OptionError(fmt::format(
        "dram: {} is too small: staging needs {}, the window {}, and tables and single reads {}; "
        "set `dram` to at least {}, or {}{}",
        format_size(options.dram.bytes), format_size(staging), format_size(in_dram),
        format_size(besides - staging), format_option_size(overheads.least_dram(besides + in_dram)),
        Overheads::table_bytes(inputs.geometry) > staging + in_dram
            ? "raise `block-size`"
            : "lower `batch-size`, `sub-dataset-size` or `block-size`",
        inputs.geometry.largest_block_bytes > inputs.geometry.block_bytes
            ? fmt::format(" (but each of these must hold the largest record, of {})",
                          format_size(inputs.geometry.largest_block_bytes))
            : ""));
  }
  if (sliding && must_stream && (window > 0 || !plan.window_in_tier)) {
    throw OptionError(fmt::format(
        "cache-size: {} is too small: a sliding window needs {}, and the index and any unpacked "
        "copy {}; set "
        "`cache-size` to at least {}, or lower `sub-dataset-size` or `block-size`",
        format_size(stated_cache_bytes(options)), format_size(plan.window_needed_bytes),
        format_size(index_bytes), format_option_size(plan.window_needed_bytes + index_bytes)));
  }
}

}  // namespace forebay
