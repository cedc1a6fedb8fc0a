#include "runtime/plan/forecast.hpp"

#include <algorithm>
#include <array>
#include <numbers>

#include "base/options/table.hpp"

namespace forebay {
namespace {

// No core copies faster, so a rate past this would only show that something else sets the limit.
constexpr double kFastestThreadRate = 10e9;

double real(std::uint64_t count) { return static_cast<double>(count); }

class Model {
 public:
  explicit Model(const Plan& plan)
      : work_(plan.workload),
        placement_(plan.placement),
        blocks_(work_.blocks),
        visits_(real(blocks_.blocks) *
                work_.reads_per_block(placement_.resident_blocks + placement_.dram_blocks)),
        streamed_(real(placement_.streamed_bytes) / real(blocks_.total_bytes)),
        whole_(placement_.streams()
                   ? 1
                   : real(placement_.window_bytes) / real(placement_.window_needed_bytes)) {}

  [[nodiscard]] double written_bytes() const {
    if (!placement_.window_in_tier) return 0;
    return whole_ * real(placement_.streamed_bytes) * visits_ / real(blocks_.blocks);
  }

  [[nodiscard]] double block_read_seconds(const DiskSpeed& disk) const {
    const double each = real(blocks_.source_bytes) / real(blocks_.blocks) / disk.rate;
    const double opening = opening_seconds(disk) / real(blocks_.blocks);
    return whole_ * visits_ *
           (streamed_ * std::max({each, opening, disk.request_seconds}) +
            gap_seconds(each, disk.seek_seconds));
  }
  // To open and read each file once, if their sizes cost nothing. Opens overlap with reads.
  [[nodiscard]] double opening_seconds(const DiskSpeed& disk) const {
    return real(work_.files) * std::max(disk.metadata_seconds, disk.latency_seconds) /
           ReadQueue::kDepth;
  }
  [[nodiscard]] double single_read_seconds(const DiskSpeed& disk) const {
    const double each = real(blocks_.source_bytes) / real(blocks_.records) / disk.rate;
    return (1 - whole_) * streamed_ * draws() *
           std::max({each + disk.seek_seconds, disk.request_seconds,
                     disk.latency_seconds / ReadQueue::kDepth});
  }

  [[nodiscard]] double tier_read_bytes(const TierSpeed& tier) const {
    // A record starts and ends within a granule, which costs one more on average.
    return tier_draws() * (record_bytes() + real(tier.granule_bytes));
  }
  [[nodiscard]] double gather_seconds(const TierSpeed& tier) const {
    return tier_draws() * (tier.latency_seconds + record_bytes() / tier.thread_read_rate) /
           placement_.threads;
  }

  // What the trainer waits, in an epoch, for the part of each sub-dataset or round that has no room
  // until the one before it is gathered. Meanwhile it still has the staged batches to work on.
  [[nodiscard]] double turn_seconds(double filling_seconds, double step_seconds) const {
    if (work_.options.order == Order::stored || placement_.streamed_bytes == 0) return 0;
    const double streamed_bytes = real(placement_.streamed_bytes);
    double turns = is_one_sweep() ? 1 : real(work_.sub_datasets);
    double held_bytes = streamed_bytes / turns;
    if (work_.roll) {
      turns = real(blocks_.total_bytes) / real(work_.open_bytes) * work_.roll->rounds_of_block();
      held_bytes = streamed_ * real(placement_.open_bytes);
    }
    // On average half a block of the ring is too small to use.
    const double room = real(placement_.window_bytes) - real(blocks_.largest_block_bytes) / 2;
    const double late_share =
        std::clamp(1 - (room - held_bytes) * turns / streamed_bytes, 0.0, 1.0);
    return std::max(
        0.0, late_share * filling_seconds - turns * real(placement_.ring_depth) * step_seconds);
  }

 private:
  [[nodiscard]] double draws() const { return real(blocks_.records) * work_.options.repeat; }
  [[nodiscard]] double record_bytes() const {
    return real(work_.payload_bytes) / real(blocks_.records);
  }
  [[nodiscard]] double tier_draws() const {
    return draws() * (real(placement_.resident_bytes) / real(blocks_.total_bytes) +
                      (placement_.window_in_tier ? whole_ * streamed_ : 0));
  }
  [[nodiscard]] bool is_one_sweep() const {
    return !kind_of(work_.options.order).has_sub_datasets || work_.sub_datasets == 1;
  }

  // What the head spends between streamed blocks, for each block of the file. It reads through a
  // gap if that is quicker than a seek.
  [[nodiscard]] double gap_seconds(double block_seconds, double seek_seconds) const {
    if (work_.roll) {
      const std::uint32_t run_blocks = work_.roll->run_blocks;
      return streamed_ * seek_seconds * real(divide_up(run_blocks, placement_.blocks_per_read)) /
             run_blocks;
    }
    if (!is_one_sweep()) {
      return streamed_ * std::min(seek_seconds, real(work_.sub_datasets - 1) * block_seconds);
    }
    // Blocks stay by the golden ratio, which never alternates more often than this.
    const double gaps = std::min({streamed_, 1 - streamed_, 2 - std::numbers::phi});
    return std::min(gaps * seek_seconds, (1 - streamed_) * block_seconds);
  }

  const Workload& work_;
  const Placement& placement_;
  const BlockStats& blocks_;
  double visits_;
  double streamed_;  // The share of the blocks that do not stay.
  double whole_;  // Of those, the share that the window holds. The rest is read record by record.
};

}  // namespace

double ceiling_seconds(const Plan& plan, double disk_bytes_per_second) {
  const auto& [work, placement] = plan;
  if (placement.streamed_bytes == 0 || !kind_of(work.options.order).reads_every_block) return 0;
  const std::uint64_t cache_bytes =
      placement.uses_tier() ? stated_cache_bytes(work.options) / work.neighbours : 0;
  return real(left_after(work.file_bytes, cache_bytes)) / disk_bytes_per_second;
}

Forecast forecast_epoch(const Plan& plan, const DiskSpeed& disk,
                        const std::optional<TierSpeed>& tier, double step_seconds,
                        RecordSeconds images) {
  using Limit = Forecast::Limit;
  const Model model(plan);
  const auto& [work, placement] = plan;
  const double trainer = step_seconds * real(work.batches);
  const double blocks = model.block_read_seconds(disk);
  const double singles = model.single_read_seconds(disk);
  const double stores = tier ? model.written_bytes() / tier->write_rate : 0;
  const double loads = tier ? model.tier_read_bytes(*tier) / tier->read_rate : 0;
  const double gathering = tier ? model.gather_seconds(*tier) : 0;
  const auto decoding = [&](double read_share) {
    return real(plan.workload.blocks.records) *
           (images.decoding * plan.workload.options.repeat + images.shrinking * read_share) /
           images.cpus;
  };

  const auto bounds = std::to_array<std::pair<double, Limit>>({
      {0, Limit::none},
      {trainer, Limit::trainer},
      {blocks + singles, Limit::disk},
      {decoding(real(placement.streamed_bytes) / real(work.blocks.total_bytes)), Limit::decoding},
      {gathering, Limit::threads},
      {stores + loads, stores > loads ? Limit::tier_writes : Limit::tier_reads},
  });
  const auto [seconds, limit] = std::ranges::max(bounds, {}, &std::pair<double, Limit>::first);
  const double in_turns = std::max({trainer, gathering, loads, singles}) +
                          model.turn_seconds(std::max(blocks, stores), step_seconds);
  Forecast forecast{
      .seconds = std::max(seconds, in_turns),
      .limit = placement.streams() && in_turns > 1.1 * seconds ? Limit::window : limit,
      .least_first_seconds =
          std::max({seconds, decoding(1), real(work.blocks.source_bytes) / disk.rate,
                    model.opening_seconds(disk),
                    tier ? stores + real(placement.resident_bytes) / tier->write_rate : 0}),
      .trainer_seconds = trainer,
      .tier_written_bytes = model.written_bytes()};
  if (forecast.seconds * kFastestThreadRate * placement.threads <
      real(work.payload_bytes) * work.options.repeat) {
    forecast.seconds = 0;
    forecast.limit = Limit::none;
  }
  return forecast;
}

}  // namespace forebay
