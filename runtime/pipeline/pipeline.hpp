#pragma once

#include <thread>
#include <vector>

#include "device/locality.hpp"
#include "runtime/job/block_memory.hpp"
#include "runtime/pipeline/gatherer.hpp"

namespace forebay {

// The threads that turn a run of consecutive epochs into batches:
//
//   Refill --Watermarks--> Gatherers --BatchRing--> the trainer
//                              |
//                          ThreadPool, which decodes any images
//
// For one thread at a time. Its destructor stops the threads.
class Pipeline {
 public:
  // These must outlive it. The memory serves one Pipeline at a time.
  struct Setup {
    const Job& job;
    const BlockMemory& memory;
    const Locality& locality;
    BadRecords& bad_records;
    const ChangeWatch& changes;
    std::shared_ptr<Accelerator> gpu;
    bool leaves_jpegs;  // As for ImageStage.
  };

  // `epochs` is as for Schedule, the first included.
  Pipeline(const Setup& setup, ResumePoint start, std::uint64_t epochs);
  ~Pipeline();

  // The next batch, lent for work on `stream`; or null after `patience`. Adds the time that it
  // waits to `stall_seconds`. Throws what kept the batch from being staged; the pipeline is then of
  // no more use.
  [[nodiscard]] std::unique_ptr<StagedBatch> take(Accelerator::Stream stream,
                                                  Clock::duration patience, double& stall_seconds);

  // By the schedule's count of epochs.
  [[nodiscard]] EpochCounters& counters() { return counters_; }

 private:
  void refill();
  void gather();
  void stop();

  Setup setup_;
  std::uint64_t first_draw_;
  std::unique_ptr<Ordering> with_long_reads_;  // Null if each block is a read.
  Schedule schedule_;
  Watermarks marks_;
  BatchRing ring_;
  std::vector<FieldSpec> fields_;
  std::shared_ptr<BatchPool> pool_;
  ThreadPool image_threads_;
  SingleReads singles_;
  EpochCounters counters_;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace forebay
