#pragma once

#include <memory>

#include "cache/block_store.hpp"
#include "cache/window.hpp"
#include "runtime/job.hpp"

namespace forebay {

// The memory that holds a job's blocks, and the plan that it was allocated by.
struct Storage {
  Plan plan;
  std::unique_ptr<BlockStore> store;
  std::unique_ptr<Window> window;

  // Under the shim, all of that memory is mapped a second time, read-only, to be lent to the
  // program.
  struct Twin {
    const std::byte* original;
    Mapping read_only;
  };
  std::vector<Twin> twins;
  [[nodiscard]] const std::byte* twin_of(const std::byte* data) const;
};

// Carries out the job's plan; or, with a warning, the plan without a tier if the cache fails.
// `job` must outlive the result.
Storage allocate_storage(const Job& job, std::optional<Hosting> hosting = {});

}  // namespace forebay
