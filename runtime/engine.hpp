#pragma once

#include <optional>

#include "device/locality.hpp"
#include "forebay/loader.hpp"
#include "runtime/job/block_memory.hpp"
#include "runtime/job/resume_state.hpp"
#include "runtime/job/shrink_advice.hpp"
#include "runtime/pipeline/pipeline.hpp"
#include "runtime/plan/bottleneck.hpp"

namespace forebay {

// What stands behind a Loader, and the private API of the command line. It keeps one Pipeline
// running while epochs follow each other, and starts another when the trainer jumps. For one thread
// at a time.
class Engine {
 public:
  // No epoch from `end_epoch` on is read ahead, and none may be started.
  Engine(const FormatOpener& open, const Options& options, const Platform& platform,
         std::uint64_t end_epoch = Schedule::kEndless,
         const std::optional<ResumeState>& resumed = {});
  Engine(const std::filesystem::path& path, const Options& options, const Platform& platform,
         std::uint64_t end_epoch = Schedule::kEndless,
         const std::optional<ResumeState>& resumed = {});

  // Sends batches to `gpu`, whatever `device` named; null for the CPU. Ends the current epoch.
  void deliver_to(std::shared_ptr<Accelerator> gpu);
  // Before the first epoch. JPEGs whose pixels no option changes are then delivered as files, so
  // that the trainer can decode just the parts that it needs.
  void leave_jpegs_encoded() { leaves_jpegs_ = true; }

  // Returns the ticket that next() wants.
  std::uint64_t start_epoch(std::uint64_t number, Accelerator::Stream stream = nullptr);
  // Likewise, but from any batch of the epoch on.
  std::uint64_t start_at(ResumePoint start, Accelerator::Stream stream = nullptr);
  // As Epoch::next().
  [[nodiscard]] std::optional<Batch> next(std::uint64_t ticket);

  // Likewise, into `batch`; or false, if that takes longer than about `patience`.
  [[nodiscard]] bool try_next(std::uint64_t ticket, Clock::duration patience,
                              std::optional<Batch>& batch);

  // The point just after the last batch that next() returned.
  [[nodiscard]] ResumePoint resume_point() const { return point_; }
  [[nodiscard]] std::string state() const;

  // Of the latest epoch, so far.
  [[nodiscard]] EpochStats stats() const;
  // What held the trainer back, and what to change. The first answer may read a sample.
  [[nodiscard]] std::string bottleneck(const EpochTimes& times) const;

  [[nodiscard]] const Job& job() const { return job_; }
  // What it read from the source before its first epoch.
  [[nodiscard]] std::uint64_t opening_bytes() const {
    return job_.dataset.scanned_bytes() + memory_.salvage_read_bytes;
  }
  [[nodiscard]] const Plan& plan() const { return memory_.plan; }
  [[nodiscard]] const BlockMemory& memory() const { return memory_; }
  [[nodiscard]] const Accelerator* gpu() const { return gpu_.get(); }
  // Where batches go, in words.
  [[nodiscard]] std::string destination() const;

 private:
  struct Current {
    std::uint64_t number = 0;
    std::uint64_t number_in_pipeline = 0;
    Accelerator::Stream stream = nullptr;
    std::uint64_t batches_left = 0;
    Clock::time_point start{};
    EpochStats stats{};
  };

  std::shared_ptr<Accelerator> gpu_;  // First: a missing GPU is told before a long scan.
  Locality locality_;
  Job job_;
  mutable std::optional<ResumeState> state_;  // Made when it is first wanted.
  ResumePoint point_;
  BlockMemory memory_;
  mutable ShrinkAdvice shrink_advice_{job_, memory_.plan};
  BadRecords bad_records_;
  ChangeWatch changes_{job_, *memory_.cache};
  std::uint64_t end_epoch_;
  bool leaves_jpegs_ = false;
  std::uint64_t ticket_ = 0;
  Current current_;
  std::unique_ptr<Pipeline> pipeline_;  // Last: it uses all the rest.
};

// The last owner waits for the engine to close. If its storage has stalled, the engine closes in
// the background instead. A forked child leaks the engine, since its threads are gone there.
std::shared_ptr<Engine> share(std::unique_ptr<Engine> engine);

// Sets figures[name] for each member, under the names that JSON and Python give them.
template <class Figures>
void put_figures(const EpochStats& stats, Figures& figures) {
  figures["records"] = stats.records;
  figures["bytes"] = stats.bytes;
  figures["seconds"] = stats.seconds;
  figures["stall_seconds"] = stats.stall_seconds;
  figures["source_seconds"] = stats.source_seconds;
  figures["disk_bytes"] = stats.disk_bytes;
  figures["hit_bytes"] = stats.hit_bytes;
  figures["cache_read_bytes"] = stats.cache_read_bytes;
  figures["cache_written_bytes"] = stats.cache_written_bytes;
  figures["skipped"] = stats.skipped;
  figures["single_reads"] = stats.single_reads;
}

}  // namespace forebay
