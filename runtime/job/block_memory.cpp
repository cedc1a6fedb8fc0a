#include "runtime/job/block_memory.hpp"

#include <fmt/core.h>

#include "base/memory.hpp"
#include "forebay/error.hpp"
#include "runtime/job/cache_room.hpp"
#include "runtime/job/salvage.hpp"

namespace forebay {
namespace {

// The blocks in use and as many again, within half of the memory.
std::uint64_t bytes_to_page_ahead(const Job& job, const Placement& placement) {
  if (!job.context.medium->traits().is_paged) return 0;
  const std::uint64_t in_use = placement.open_bytes;
  const std::uint64_t memory = job.context.available_memory();
  if (in_use > memory - memory / 4) return 0;
  return std::clamp(memory / 2, in_use, 2 * in_use + job.dataset.source().read_ahead_bytes());
}

class Allocator {
 public:
  Allocator(const Job& job, const Plan& plan)
      : job_(job),
        context_(job.context),
        memory_{plan, bytes_to_page_ahead(job, plan.placement),
                plan.placement.resident_bytes > context_.available_memory()},
        placement_(plan.placement),
        with_aliases_(plan.workload.shim.has_value()),
        is_shared_(context_.medium->traits().is_shared) {}

  BlockMemory allocate() && {
    prepare_cache();
    // The resident set first: once it is in use, making room for the window cannot evict it.
    memory_.cache = std::make_unique<BlockCache>(
        job_.slots, open_resident_set(),
        map_dram(round_up(placement_.dram_resident_bytes) + placement_.dram_slack_bytes));
    // The true window must wait for the room that these two free.
    memory_.window = std::make_unique<Window>(Mapping());
    if (job_.spool) job_.spool->empty_into(memory_.for_fetcher(job_));
    if (salvage_)
      memory_.salvage_read_bytes = std::exchange(salvage_, {})->fill(memory_.for_fetcher(job_));
    memory_.window = open_window();
    job_.dataset.unlock();
    warn_of_single_reads(job_, placement_);
    return std::move(memory_);
  }

 private:
  void prepare_cache() {
    if (context_.cache() == nullptr) return;
    if (is_shared_ && placement_.resident_blocks > 0 && job_.batches.records.frames() == nullptr) {
      salvage_ =
          Salvage::prepare(job_, placement_.resident_file_bytes +
                                     (placement_.window_in_tier ? placement_.window_bytes : 0));
    }
    remove_outdated(*context_.cache(), job_.dataset.cache_name(), *context_.notes);
  }

  Mapping map_dram(std::uint64_t size_bytes) {
    if (!with_aliases_ || size_bytes == 0) return Mapping::for_reads(size_bytes);
    const UniqueFd file = memory_file("forebay", size_bytes);
    Mapping dram = Mapping::of_file(file.get(), size_bytes);
    memory_.aliases.push_back({dram.data(), Mapping::read_only(file.get(), size_bytes)});
    return dram;
  }

  std::unique_ptr<Region> map(const CacheFile& file) {
    // The shim lends a tier out through its file, so that must be what holds the bytes.
    std::unique_ptr<Region> region =
        is_shared_ || with_aliases_ ? nullptr : context_.medium->allocate(file.size_bytes);
    if (!region) region = context_.medium->map(file);
    if (with_aliases_)
      memory_.aliases.push_back(
          {region->bytes().data(), Mapping::read_only(file.fd.get(), file.size_bytes)});
    remark_on_medium();
    return region;
  }

  void remark_on_medium() const {
    const Medium::Traits& traits = context_.medium->traits();
    if (!traits.remark.empty()) context_.notes->note(traits.remark);
    if (traits.kind == "file" && context_.options.tier == "auto") {
      context_.notes->note(fmt::format("no DAX under {}: the tier is an ordinary mapped file",
                                       context_.cache()->path().parent_path().string()));
    }
    if (traits.is_paged && memory_.page_ahead_bytes == 0) {
      context_.notes->note(
          "memory cannot hold all the blocks that the order needs at once, so the tier is read a "
          "record at a time");
    }
    if (traits.is_timed && with_aliases_) {
      context_.notes->note(
          "the emulator times the tier's writes and the program's read calls, but not its own "
          "loads from a mapping, as of an LMDB: those run at the speed of this host");
    }
  }

  [[nodiscard]] CacheFile private_file(std::uint64_t size_bytes) const {
    return {context_.medium->traits().description, memory_file("forebay", size_bytes), size_bytes};
  }

  // NOLINTNEXTLINE(misc-no-recursion): once.
  [[nodiscard]] CacheFile reserve_resident_file(std::uint64_t size_bytes,
                                                bool may_renew = true) const {
    const CacheDirectory& cache = *context_.cache();
    const std::string name = job_.resident_file.name;
    CacheFile file = cache.reserve(name, size_bytes, [&](const CacheFile& shorter) {
      if (ResidentSet::is_usable(shorter, job_.resident_file.key()))
        ResidentSet::unseal_past_end(shorter, job_.resident_file.slots);
    });
    if (ResidentSet::is_usable(file, job_.resident_file.key())) {
      if (!may_renew || !ResidentSet::is_cluttered(file, job_.resident_file.slots)) return file;
      file.fd = UniqueFd();
      cache.remove_unless_used(name);
      return reserve_resident_file(size_bytes, false);
    }
    context_.notes->warn(fmt::format("{} is damaged, or from another release; starting it afresh",
                                     file.path.string()));
    cache.remove(name);
    file.fd = UniqueFd();  // Frees its space first.
    return cache.reserve(name, size_bytes);
  }

  std::unique_ptr<ResidentSet> open_resident_set() {
    if (placement_.resident_blocks == 0) return nullptr;
    const ResidentFile& resident = job_.resident_file;
    std::uint64_t size_bytes = ResidentSet::file_bytes(
        resident.slots, resident.slots_within(placement_.resident_file_bytes));
    if (resident.slots.has_sampled_sizes()) {
      size_bytes = std::min(placement_.resident_file_bytes,
                            round_up(size_bytes + job_.workload.slack_for(size_bytes)));
    }
    if (is_shared_ && job_.dataset.format().lasts_for_run()) {
      memory_.remover = {nullptr, [&job = job_](void* /*nothing*/) {
                           remove_outdated(*job.context.cache(), job.dataset.cache_name(),
                                           *job.context.notes);
                         }};
    }
    CacheFile file = is_shared_ ? reserve_resident_file(size_bytes) : private_file(size_bytes);
    file.is_allocated_late = salvage_ || (job_.spool && job_.spool->holds_tier()) ||
                             resident.slots.size() > job_.slots.size() ||
                             resident.slots.has_sampled_sizes();
    std::unique_ptr<Region> region;
    try {
      region = map(file);
    } catch (const Error&) {
      // A failed preallocation keeps what it got, and would leave the disk full.
      if (is_shared_) CacheDirectory::cancel(file);
      throw;
    }
    return std::make_unique<ResidentSet>(
        std::move(file), std::move(region), resident.key(),
        ResidentSet::Setup{*context_.medium, resident.slots, *context_.notes,
                           context_.checked_seals});
  }

  std::unique_ptr<Window> open_window() {
    if (!placement_.window_in_tier)
      return std::make_unique<Window>(map_dram(placement_.window_bytes));
    if (!is_shared_)
      return std::make_unique<Window>(std::nullopt, map(private_file(placement_.window_bytes)),
                                      *context_.notes);
    CacheLease lease = context_.cache()->lease(placement_.window_bytes);
    std::unique_ptr<Region> region = map(lease.file());
    return std::make_unique<Window>(std::move(lease), std::move(region), *context_.notes);
  }

  const Job& job_;
  const Context& context_;
  BlockMemory memory_;
  const Placement& placement_;
  bool with_aliases_;
  bool is_shared_;
  std::unique_ptr<Salvage> salvage_;
};

}  // namespace

const std::byte* BlockMemory::alias_of(const std::byte* data) const {
  for (const Alias& alias : aliases) {
    if (lies_in({alias.original, alias.read_only.size()}, data))
      return alias.read_only.data() + (data - alias.original);
  }
  throw std::logic_error("a block lies outside its memory");
}

BlockMemory allocate_block_memory(const Job& job, std::optional<ShimBudget> shim) {
  Plan plan = plan_now(job, shim);
  try {
    return Allocator(job, plan).allocate();
  } catch (const Error& error) {
    if (!plan.placement.uses_tier()) throw;
    job.context.notes->warn(fmt::format("going on without a cache: {}", error.what()));
  }
  plan.placement = place(plan.workload, {});
  return Allocator(job, plan).allocate();
}

}  // namespace forebay
