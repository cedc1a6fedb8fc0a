#include "runtime/plan/bottleneck.hpp"

#include <fmt/core.h>

#include "base/options/table.hpp"

namespace forebay {

Bottleneck find_bottleneck(const EpochTimes& times) {
  using enum Bottleneck;
  if (times.stall_seconds < 0.1 * times.seconds || times.seconds == 0) return trainer;
  if (times.transform_seconds > 0.5 * times.stall_seconds) return transform;
  if (times.tier_seconds > 0.95 * times.seconds) return tier;
  if (times.source_seconds < 0.5 * (times.stall_seconds - times.transform_seconds)) return batches;
  return times.disk_bytes == 0 ? cache : source;
}

std::string describe_bottleneck(const EpochTimes& times, const Plan& plan) {
  const std::string waited = format_share(times.stall_seconds, times.seconds);
  const bool decodes = plan.placement.image_threads > 0;
  switch (find_bottleneck(times)) {
    case Bottleneck::trainer:
      return fmt::format("the trainer: it waited for data only {} of the time", waited);
    case Bottleneck::transform:
      return fmt::format(
          "the transform: the trainer waited {} of the time; with spare CPUs, raise "
          "`num_workers`{}",
          waited,
          plan.workload.is_computed ? "" : ", or leave what they can do to the image options");
    case Bottleneck::tier:
      return "the emulated tier: it gave all that it can";
    case Bottleneck::batches:
      return fmt::format(
          "{}: the trainer waited {} of the time for {}; with spare CPUs, raise `threads`",
          decodes ? "decoding" : "gathering", waited,
          decodes ? "images to be decoded" : "records to be copied");
    case Bottleneck::cache:
      return "the cache: each block is checked at its first use in a run";
    case Bottleneck::source:
      break;
  }
  if (plan.workload.is_computed) {
    if (plan.placement.streamed_bytes == 0)
      return "your Dataset, while the cache fills; later epochs do not call it";
    return fmt::format(
        "your Dataset: the trainer waited {} of the time; raise `cache-size`, or with spare CPUs "
        "`num_workers`",
        waited);
  }
  if (plan.placement.streamed_bytes == 0) {
    return fmt::format("the disk{}, while the cache fills; later epochs read nothing",
                       plan.workload.options.shrink ? " or `shrink`" : "");
  }
  return fmt::format("the disk: the trainer waited {} of the time; {}", waited,
                     advice_for_slow_disk(plan));
}

std::string advice_for_slow_disk(const Plan& plan) {
  const auto& [work, placement] = plan;
  const Options& options = work.options;
  if (!placement.streams())
    return fmt::format("records are read one at a time; {}", how_to_stream(options.order));
  std::string more_cache = "raise `cache-size`";
  if (options.strategy == Strategy::sliding || options.strategy == Strategy::none) {
    more_cache = "set `strategy` to auto to keep part of the data";
  } else if (placement.resident_blocks == 0 && !is_cache_stated(options)) {
    more_cache = "set `cache` to a directory on faster storage";
  }
  if (!kind_of(options.order).streams_evenly) return more_cache;
  more_cache += ", or raise `repeat` to use each read more often";
  if (work.is_remote) return more_cache + "; or raise `dram`, to have more requests under way";
  // Below this a hard disk spends over a fifth of its time seeking.
  if (work.blocks.source_bytes * placement.blocks_per_read > 4 * kMiB * work.blocks.blocks ||
      work.sub_datasets <= 2)
    return more_cache;
  return fmt::format("{}; and if it seeks, raise `{}`, since reads of {} make it seek often",
                     more_cache,
                     options.block_size         ? "block-size"
                     : options.sub_dataset_size ? "sub-dataset-size"
                     : placement.window_in_tier ? "cache-size"
                                                : "dram",
                     format_exact_size(work.blocks.block_bytes * placement.blocks_per_read));
}

}  // namespace forebay
