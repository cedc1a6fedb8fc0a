#include "runtime/plan/cost_model.hpp"

#include "base/options/table.hpp"
#include "runtime/plan/forecast.hpp"

namespace forebay {
namespace {

constexpr DiskSpeed kHardDisk{160e6, kBytesWorthASeek / 160e6};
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

}  // namespace

CostModel::CostModel(const OrderedData& data, const OrderNeeds& needs, const Overheads& overheads,
                     const Options& options)
    : options_(options),
      overheads_(overheads),
      lanes_(options.lanes.value_or(1)),
      ranks_(options.world_size.value_or(1)),
      has_cache_(counts_on_cache(data, options)) {
  if (options.order != Order::rolling) options_.order = Order::sub_dataset;
  options_.threads.reset();
  // The window may not count on the room of staging buffers, or of blocks that must stay.
  overheads_.order_bytes +=
      needs.dram_bytes +
      (overheads.most_buffers - Overheads::kFewestBuffers) * overheads.buffer_bytes;
  overheads_.most_buffers = Overheads::kFewestBuffers;
}

std::uint64_t CostModel::sub_datasets(const Candidate& candidate) const {
  const std::uint64_t pieces = options_.order == Order::rolling
                                   ? divide_up(candidate.blocks.blocks, lanes_)
                                   : pieces_in_lane(candidate.blocks);
  return divide_up(pieces, candidate.roll.open_runs);
}

Plan CostModel::plan_for(const Candidate& candidate) const {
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
  const std::uint64_t count = sub_datasets(candidate);
  const std::uint64_t in_lane = count == 1 ? pieces_in_lane(all) : candidate.roll.open_runs;
  Workload workload =
      Workload::even(options_, overheads_, own,
                     lanes_ == 1 ? all.largest_sub_dataset_bytes(count)
                                 : lanes_ / ranks_ * in_lane * all.largest_block_bytes,
                     count);
  if (options_.order == Order::rolling && count > 1)
    workload.roll_evenly(candidate.roll, lanes_ / ranks_);
  workload.overheads.order_bytes += (all.blocks - own.blocks) * sizeof(Block);
  return {workload, place(workload, {tier_room(all)})};
}

// The index lies in the cache too.
std::uint64_t CostModel::tier_room(const BlockStats& blocks) const {
  if (!has_cache_) return 0;
  return left_after(stated_cache_bytes(options_), round_up(16 * blocks.records) + kPageBytes) /
         std::min(ranks_, kRanksOnAHost);
}

CostModel::Price CostModel::price(const Candidate& candidate) const {
  const Plan plan = plan_for(candidate);
  const auto& [workload, placement] = plan;
  const BlockStats& blocks = workload.blocks;
  const std::uint64_t besides = workload.overheads.total_bytes(Overheads::kFewestBuffers, blocks);
  const std::uint64_t past_dram =
      left_after(besides + blocks.window_to_hold(workload.open_bytes), options_.dram.bytes);
  const bool slides = options_.strategy == Strategy::sliding;
  const std::uint64_t tier_bytes = tier_room(candidate.blocks);
  const std::uint64_t window = slides ? round_down(tier_bytes) : placement.window_bytes;

  // Three epochs, weighted: a warm one for a trainer that takes no time, a warm one for a trainer
  // just as quick as the disk, which needs blocks read ahead, and a cold one.
  const auto warm_seconds = [&](double step_seconds) {
    return forecast_epoch(plan, kHardDisk, std::nullopt, step_seconds).seconds;
  };
  const double even_step = static_cast<double>(placement.streamed_bytes) / kHardDisk.rate /
                           static_cast<double>(std::max<std::uint64_t>(1, workload.batches));
  const std::uint64_t seeks = divide_up(blocks.blocks, placement.blocks_per_read);
  const double cold_seconds =
      static_cast<double>(blocks.source_bytes + seeks * kBytesWorthASeek) / kHardDisk.rate;
  // And, a little, one in which other jobs have left no room for long reads.
  const double crowded_seconds =
      placement.window_in_tier && workload.roll && !slides && past_dram == 0
          ? forecast_epoch({workload, place(workload, {})}, kHardDisk, std::nullopt, 0).seconds -
                cold_seconds
          : 0;
  return {.missing_bytes = options_.strategy == Strategy::fixed
                               ? past_dram
                               : left_after(besides, options_.dram.bytes) +
                                     left_after(placement.window_needed_bytes, window),
          .is_past_dram = past_dram > 0 && !slides,
          .lavish_window_bytes = placement.window_in_tier && !slides
                                     ? left_after(placement.window_bytes, tier_bytes / 4)
                                     : 0,
          .seconds = warm_seconds(0) + warm_seconds(even_step) / 4 + cold_seconds / 3 +
                     std::max(0.0, crowded_seconds) / 10};
}

}  // namespace forebay
