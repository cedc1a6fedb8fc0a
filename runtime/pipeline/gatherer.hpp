#pragma once

#include <mutex>
#include <vector>

#include "cache/medium.hpp"
#include "runtime/dataset/dataset.hpp"
#include "runtime/job/change_watch.hpp"
#include "runtime/order/schedule.hpp"
#include "runtime/pipeline/bad_records.hpp"
#include "runtime/pipeline/batch_pool.hpp"
#include "runtime/pipeline/batch_ring.hpp"
#include "runtime/pipeline/epoch_counters.hpp"
#include "runtime/pipeline/image_stage.hpp"
#include "runtime/pipeline/lookahead.hpp"
#include "runtime/pipeline/watermarks.hpp"

namespace forebay {

// For records whose block found no place. Gatherers take turns with it, so one buffer serves all.
struct SingleReads {
  std::mutex mutex;
  std::unique_ptr<RecordReader> reader;
};

// One thread that assembles batches. It gathers as much of a batch as is ready and lets go of that
// before it waits for more, so a batch may span more sub-datasets than the window holds.
class Gatherer {
 public:
  struct Setup {
    const Dataset& dataset;
    const Decoder& decoder;  // Of the records as blocks hold them.
    const BlockLayout& layout;
    Schedule& schedule;
    Watermarks& marks;
    BatchRing& ring;
    BatchPool& pool;
    SingleReads& singles;
    EpochCounters& counters;
    BadRecords& bad_records;
    const ChangeWatch& changes;
    Medium& medium;
    bool pages_in_records;  // The tier is paged, and whole blocks of it cannot be read ahead.
    std::optional<ImageStage::Setup> images;
  };

  explicit Gatherer(const Setup& setup);

  // Ends by throwing Stopped. A batch that fails becomes an error in the ring.
  [[noreturn]] void run();

 private:
  using LocatedRecord = Lookahead::LocatedRecord;

  std::unique_ptr<StagedBatch> gather(std::uint64_t batch, std::uint64_t end_batch);
  void decode_images(std::uint64_t batch_in_epoch, StagedBatch& staged);
  // Draws [first, end) of the batch in hand, which are located.
  void gather_part(std::size_t first, std::size_t end, StagedBatch& staged);
  void decode_from_memory(std::size_t first, std::size_t end, StagedBatch& staged);
  void read_singly(std::size_t first, std::size_t end, StagedBatch& staged);
  void decode(std::size_t index, Bytes bytes, StagedBatch& staged) const;
  [[nodiscard]] Bytes bytes_of(std::size_t index) const {
    return {ahead_.records()[index].data, ahead_.records()[index].extent.size};
  }
  [[nodiscard]] std::uint64_t public_id(std::size_t index) const {
    return is_view_ ? setup_.dataset.format().public_id(ahead_.id(index)) : ahead_.id(index);
  }
  // Passes on all that is finished. Due before every wait, since others may be waiting for it.
  void hand_over();

  Setup setup_;
  const EpochShape& shape_;
  bool is_view_ = setup_.dataset.format().is_view();
  Lookahead ahead_;
  std::optional<ImageStage> images_;

  // The batch in hand.
  std::uint64_t epoch_ = 0;
  std::vector<std::size_t> missing_;
  std::vector<std::byte*> columns_;     // Where each slice goes.
  std::vector<Medium::Range> in_tier_;  // Only if the medium has to hear of them.

  // Finished, and not yet handed over.
  std::uint64_t first_outcome_ = 0;
  std::vector<BatchRing::Outcome> outcomes_;
  std::uint64_t first_gathered_ = 0;
  std::uint64_t end_gathered_ = 0;
  EpochStats work_;
};

}  // namespace forebay
