#include "runtime/forecast.hpp"

#include <algorithm>

namespace forebay {

double forecast_disk_seconds(const Job& job, const Plan& plan, const DiskSpeed& disk) {
  const BlockLayout& layout = job.layout();
  const auto transfer = [&](std::uint64_t bytes) {
    return static_cast<double>(bytes) / disk.bytes_per_second;
  };
  // What does not fit in the window is read a record at a time, for every draw.
  const double whole_share = plan.streams() ? 1
                                            : static_cast<double>(plan.window_bytes) /
                                                  static_cast<double>(plan.window_needed_bytes);
  const std::uint32_t staying = plan.resident_blocks + plan.dram_blocks;
  const bool sweeps = job.options().order != Order::sub_dataset || job.cut().sub_datasets == 1;

  double whole = 0;
  double singly = 0;
  std::uint64_t skipped_bytes = 0;
  for (std::uint32_t number = 0; number < layout.blocks().size(); ++number) {
    const Block& block = layout.blocks()[number];
    if (job.ranking().rank_of(number) < staying) {
      skipped_bytes += block.size_bytes;
      continue;
    }
    // A disk reads through a gap if that is quicker than a seek.
    const std::uint64_t gap = sweeps ? skipped_bytes : job.cut().sub_datasets * block.size_bytes;
    whole += transfer(block.size_bytes) + std::min(disk.seek_seconds, transfer(gap));
    singly += transfer(block.size_bytes) + static_cast<double>(block.records) * disk.seek_seconds;
    skipped_bytes = 0;
  }
  const double visits_per_block =
      static_cast<double>(job.epoch_shape().visits) / static_cast<double>(layout.blocks().size());
  return whole_share * whole * visits_per_block + (1 - whole_share) * singly * job.options().repeat;
}

}  // namespace forebay
