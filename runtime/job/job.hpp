#pragma once

#include "runtime/job/batch_format.hpp"
#include "runtime/job/open_dataset.hpp"
#include "runtime/job/resident_file.hpp"
#include "runtime/job/resume_state.hpp"
#include "runtime/job/scan_spool.hpp"
#include "runtime/plan/placement.hpp"

namespace forebay {

// Everything that is settled before memory is allocated, in the order in which it is settled. No
// member depends on a later one. Step 3, the placement, depends on the room that there is now, and
// is made by plan_now() in cache_room.hpp.
struct Job {
  enum class Purpose {
    load,
    serve,  // The shim maps blocks over the program's own pages, so all are read in place.
    plan,   // It evicts nothing from the cache, and caches no block.
  };

  // `resumed` supplies the order's sizes. Throws Error, also if the budgets cannot work.
  Job(const FormatOpener& open, const Options& options, Platform platform, Purpose purpose,
      const ResumeState* resumed = nullptr);

  Context context;
  // Blocks that were read during indexing and belong in the cache. Null if none are kept.
  std::unique_ptr<ScanSpool> spool;

  // Step 1: what is there.
  const Dataset dataset;
  const BatchFormat batches;
  const std::shared_ptr<const Producer> producer;

  // Step 2: the order.
  const OrderSpec spec;
  const RankOrder order;

  // What step 3 is given.
  const ResidentFile resident_file;
  const SlotTable slots;  // Of the blocks that this rank reads.
  const Workload workload;

 private:
  // `latest` keeps the blocks that were last measured, since to cut them takes a sweep of the
  // index.
  Job(const FormatOpener& open, const Options& options, Platform platform, Purpose purpose,
      const ResumeState* resumed, std::optional<BlockLayout> latest);
};

}  // namespace forebay
