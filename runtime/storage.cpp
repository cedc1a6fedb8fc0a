#include "runtime/storage.hpp"

#include <fmt/core.h>

#include "forebay/error.hpp"

namespace forebay {
namespace {

class Allocator {
 public:
  Allocator(const Job& job, const Plan& plan, bool with_twins)
      : job_(job), plan_(plan), with_twins_(with_twins) {}

  Storage allocate() && {
    // The resident set first: once it is in use, making room for the window cannot evict it.
    const std::uint32_t end_rank = plan_.resident_blocks + plan_.dram_blocks;
    auto store = std::make_unique<BlockStore>(
        job_.ranking(), open_resident_set(),
        map_dram(job_.ranking().bytes(plan_.resident_blocks, end_rank)));
    std::unique_ptr<Window> window = open_window();
    job_.comment_on(plan_);
    return {plan_, std::move(store), std::move(window), std::move(twins_)};
  }

 private:
  Mapping map_dram(std::uint64_t size_bytes) {
    if (!with_twins_ || size_bytes == 0) return Mapping::anonymous(size_bytes);
    const UniqueFd file = memory_file("forebay", size_bytes);
    Mapping dram = Mapping::of_file(file.get(), size_bytes);
    twins_.push_back({dram.data(), Mapping::read_only(file.get(), size_bytes)});
    return dram;
  }

  std::unique_ptr<Tier> map_and_remark(const CacheFile& file) {
    std::unique_ptr<Tier> tier = job_.parts().map_tier(file);
    if (!tier->is_dax() && job_.options().tier == "auto") {
      job_.notes().note(fmt::format("no DAX under {}: the tier is an ordinary mapped file",
                                    job_.cache()->path().parent_path().string()));
    }
    if (with_twins_)
      twins_.push_back({tier->bytes().data(), Mapping::read_only(file.fd.get(), file.size_bytes)});
    return tier;
  }

  std::unique_ptr<ResidentSet> open_resident_set() {
    if (plan_.resident_blocks == 0) return nullptr;
    const CacheDirectory& cache = *job_.cache();
    const std::string name = job_.resident_name();
    const std::uint64_t size_bytes = ResidentSet::file_bytes(job_.ranking(), plan_.resident_blocks);
    CacheFile file = cache.reserve(name, size_bytes);
    if (!ResidentSet::is_usable(file, job_.resident_key())) {
      job_.notes().warn(fmt::format("{} is damaged, or from another release; starting it afresh",
                                    file.path.string()));
      cache.remove(name);
      file.fd = UniqueFd();  // Frees its space first.
      file = cache.reserve(name, size_bytes);
    }
    std::unique_ptr<Tier> tier;
    try {
      tier = map_and_remark(file);
    } catch (const Error&) {
      // A failed preallocation keeps what it got, and would leave the disk full.
      CacheDirectory::cancel(file);
      throw;
    }
    return std::make_unique<ResidentSet>(std::move(file), std::move(tier), job_.resident_key(),
                                         job_.ranking(), job_.notes(), job_.parts().checked_seals);
  }

  std::unique_ptr<Window> open_window() {
    if (!plan_.window_in_tier) return std::make_unique<Window>(map_dram(plan_.window_bytes));
    CacheLease lease = job_.cache()->lease(plan_.window_bytes);
    std::unique_ptr<Tier> tier = map_and_remark(lease.file());
    return std::make_unique<Window>(std::move(lease), std::move(tier), job_.notes());
  }

  const Job& job_;
  Plan plan_;
  bool with_twins_;
  std::vector<Storage::Twin> twins_;
};

}  // namespace

const std::byte* Storage::twin_of(const std::byte* data) const {
  for (const Twin& twin : twins) {
    if (std::less_equal()(twin.original, data) &&
        std::less()(data, twin.original + twin.read_only.size())) {
      return twin.read_only.data() + (data - twin.original);
    }
  }
  throw std::logic_error("a block lies outside its storage");
}

Storage allocate_storage(const Job& job, std::optional<Hosting> hosting) {
  const auto allocate = [&](const Plan& plan) {
    return Allocator(job, plan, hosting.has_value()).allocate();
  };
  const Plan plan = job.plan(hosting);
  if (plan.resident_blocks == 0 && !plan.window_in_tier) return allocate(plan);
  try {
    return allocate(plan);
  } catch (const Error& error) {
    job.notes().warn(fmt::format("going on without a cache: {}", error.what()));
    return allocate(job.plan_without_tier(hosting));
  }
}

}  // namespace forebay
