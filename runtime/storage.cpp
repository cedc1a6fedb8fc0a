#include "runtime/storage.hpp"

#include <fmt/core.h>

#include "forebay/error.hpp"

namespace forebay {
namespace {

std::unique_ptr<Tier> map_and_remark(const Job& job, const CacheFile& file) {
  std::unique_ptr<Tier> tier = job.parts().map_tier(file);
  if (!tier->is_dax() && job.options().tier == "auto") {
    job.notes().note(fmt::format("no DAX under {}: the tier is an ordinary mapped file",
                                 job.cache()->path().parent_path().string()));
  }
  return tier;
}

std::unique_ptr<ResidentSet> open_resident_set(const Job& job, std::uint32_t blocks) {
  if (blocks == 0) return nullptr;
  const CacheDirectory& cache = *job.cache();
  const std::string name = job.resident_name();
  const std::uint64_t size_bytes = ResidentSet::file_bytes(job.ranking(), blocks);
  CacheFile file = cache.reserve(name, size_bytes);
  if (!ResidentSet::is_usable(file, job.resident_key())) {
    job.notes().warn(fmt::format("{} is damaged, or from another release; starting it afresh",
                                 file.path.string()));
    cache.remove(name);
    file.fd = UniqueFd();  // Frees its space first.
    file = cache.reserve(name, size_bytes);
  }
  std::unique_ptr<Tier> tier;
  try {
    tier = map_and_remark(job, file);
  } catch (const Error&) {
    // A failed preallocation keeps what it got, and would leave the disk full.
    CacheDirectory::cancel(file);
    throw;
  }
  return std::make_unique<ResidentSet>(std::move(file), std::move(tier), job.resident_key(),
                                       job.ranking(), job.notes());
}

std::unique_ptr<Window> open_window(const Job& job, const Plan& plan) {
  if (!plan.window_in_tier) return std::make_unique<Window>(plan.window_bytes);
  CacheLease lease = job.cache()->lease(plan.window_bytes);
  std::unique_ptr<Tier> tier = map_and_remark(job, lease.file());
  return std::make_unique<Window>(std::move(lease), std::move(tier), job.notes());
}

Storage allocate(const Job& job, const Plan& plan) {
  // The resident set first: once it is in use, making room for the window cannot evict it.
  auto store = std::make_unique<BlockStore>(
      job.ranking(), open_resident_set(job, plan.resident_blocks), plan.dram_blocks);
  Storage storage{plan, std::move(store), open_window(job, plan)};
  job.comment_on(plan);
  return storage;
}

}  // namespace

Storage allocate_storage(const Job& job) {
  const Plan plan = job.plan();
  if (plan.resident_blocks == 0 && !plan.window_in_tier) return allocate(job, plan);
  try {
    return allocate(job, plan);
  } catch (const Error& error) {
    job.notes().warn(fmt::format("going on without a cache: {}", error.what()));
    return allocate(job, job.plan_without_tier());
  }
}

}  // namespace forebay
