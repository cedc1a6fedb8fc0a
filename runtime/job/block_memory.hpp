#pragma once

#include "runtime/fetch/fetcher.hpp"
#include "runtime/job/job.hpp"

namespace forebay {

// The memory that holds a job's blocks, and the plan that it was allocated by.
struct BlockMemory {
  [[nodiscard]] Fetcher::Setup for_fetcher(const Job& job) const {
    return {job.order.layout(),
            *job.producer,
            *cache,
            *window,
            *job.context.medium,
            *job.context.notes,
            plan.workload.overheads.producer_bytes};
  }

  Plan plan;
  // How far ahead whole blocks of a paged tier are paged in. 0 if the tier is not paged, or if the
  // page cache cannot even hold the blocks in use.
  std::uint64_t page_ahead_bytes;
  bool outgrows_memory;  // Whether the page cache could not hold the resident set.
  // Before `cache`: the last process to let go of a temporary resident set removes it.
  std::shared_ptr<void> remover{};
  std::unique_ptr<BlockCache> cache{};
  std::unique_ptr<Window> window{};
  std::uint64_t salvage_read_bytes = 0;  // Read from the source to complete a Salvage's blocks.

  // Under the shim, all of that memory is mapped a second time, read-only, to be lent to the
  // program.
  struct Alias {
    const std::byte* original;
    Mapping read_only;
  };
  std::vector<Alias> aliases{};
  [[nodiscard]] const std::byte* alias_of(const std::byte* data) const;
};

// Carries out the job's plan; or, with a warning, the plan without a tier if the cache fails. `job`
// must outlive the result.
BlockMemory allocate_block_memory(const Job& job, std::optional<ShimBudget> shim = {});

}  // namespace forebay
