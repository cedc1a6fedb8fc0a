#include "runtime/engine.hpp"

#include <fmt/core.h>

#include "runtime/open_dataset.hpp"

namespace forebay {

Engine::Engine(const std::filesystem::path& path, const Options& options, const Parts& parts,
               std::uint64_t end_epoch)
    : Engine(opening_of(path), options, parts, end_epoch) {}

Engine::Engine(const Job::OpenFormat& open, const Options& options, const Parts& parts,
               std::uint64_t end_epoch)
    : gpu_(parts.open_gpu()),
      locality_(gpu_ ? gpu_->pci_address() : ""),
      job_(open, options, parts, CacheDirectory::Role::tenant),
      storage_(allocate_storage(job_)),
      bad_records_(job_.dataset().format(), options.on_error, job_.notes()),
      end_epoch_(end_epoch) {}

std::uint64_t Engine::start_epoch(std::uint64_t number, Accelerator::Stream stream) {
  const std::uint64_t batches = job_.epoch_shape().batches;
  const bool follows = pipeline_ && current_.batches_left == 0 && number == current_.number + 1;
  current_ = {.number = number,
              .number_in_pipeline = follows ? current_.number_in_pipeline + 1 : 0,
              .stream = stream,
              .start = Clock::now(),
              .stats = {.skipped = job_.dataset().survey().findings.skipped}};
  ++ticket_;
  if (follows) {
    pipeline_->ledger().forget_before(current_.number_in_pipeline);
  } else if (batches > 0) {
    pipeline_.reset();  // It must let go of the store and the window first.
    pipeline_ = std::make_unique<Pipeline>(
        Pipeline::Parts{job_, storage_.plan, *storage_.store, *storage_.window, locality_,
                        bad_records_, gpu_},
        number, end_epoch_ == Schedule::kEndless ? end_epoch_ : end_epoch_ - number);
  }
  current_.batches_left = batches;
  return ticket_;
}

std::optional<Batch> Engine::next(std::uint64_t ticket) {
  if (ticket != ticket_) {
    throw Error(
        "this epoch has ended, because another was started on its loader; use one loader for each");
  }
  EpochStats& stats = current_.stats;
  try {
    while (current_.batches_left > 0) {
      std::unique_ptr<StagedBatch> staged = pipeline_->take(current_.stream, stats.stall_seconds);
      --current_.batches_left;
      stats.records += staged->ids().size();
      stats.bytes += staged->payload_bytes();
      stats.skipped += staged->skipped();
      if (Batch batch(std::move(staged)); batch.size() > 0) return batch;
    }
  } catch (...) {
    current_.batches_left = 0;
    pipeline_.reset();
    throw;
  }
  // The epoch ends when the trainer comes back from its last step.
  if (stats.seconds == 0) stats.seconds = seconds_since(current_.start);
  return std::nullopt;
}

Work Engine::work() const {
  return pipeline_ ? pipeline_->ledger().of(current_.number_in_pipeline) : Work{};
}

EpochStats Engine::stats() const {
  EpochStats stats = current_.stats;
  if (stats.seconds == 0 && ticket_ > 0) stats.seconds = seconds_since(current_.start);
  const Work done = work();
  stats.disk_bytes = done.disk_bytes;
  stats.hit_bytes = done.hit_bytes;
  stats.cache_read_bytes = done.cache_read_bytes;
  stats.cache_written_bytes = done.cache_written_bytes;
  return stats;
}

std::string Engine::destination() const {
  if (!gpu_) return "cpu";
  const std::string cpus = locality_.cpus();
  return cpus.empty() ? gpu_->name() : fmt::format("{}, fed from CPUs {}", gpu_->name(), cpus);
}

}  // namespace forebay
