#include "runtime/engine.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/aside.hpp"

namespace forebay {
namespace {

ResumePoint resume_point_in(const Job& job, const std::optional<ResumeState>& resumed) {
  if (!resumed) return {};
  if (resumed->require_fit(job.dataset, job.context.options, job.spec, job.workload.batches)) {
    job.context.notes->warn(
        fmt::format("{} has grown since the resume state was saved; the run goes on with all {} "
                    "records, whose ids may differ from before",
                    job.dataset.name(), job.dataset.index().records()));
  }
  if (const std::string others = resumed->describe_other_images(job.context.options);
      !others.empty()) {
    job.context.notes->warn(
        "the image options differ from the resume state's, so the same records get other pixels: " +
        others);
  }
  job.context.notes->note(fmt::format("resuming epoch {} after {} batches of {}",
                                      resumed->point.epoch, resumed->point.batch,
                                      job.context.options.batch_size));
  return resumed->point;
}

void close_engine(Engine* engine) noexcept {
  const std::shared_ptr<StallWatch> stalls = engine->job().context.io.stalls;
  std::future<void> closed;
  try {
    closed = run_detached([engine] { delete engine; });
  } catch (const std::exception&) {
    delete engine;
    return;
  }
  while (closed.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    if (stalls && stalls->is_stalled()) return;
  }
}

}  // namespace

std::shared_ptr<Engine> share(std::unique_ptr<Engine> engine) {
  return {engine.release(), [owner = ::getpid()](Engine* last) {
            if (::getpid() == owner) close_engine(last);
          }};
}

Engine::Engine(const std::filesystem::path& path, const Options& options, const Platform& platform,
               std::uint64_t end_epoch, const std::optional<ResumeState>& resumed)
    : Engine(opener_for(path), options, platform, end_epoch, resumed) {}

Engine::Engine(const FormatOpener& open, const Options& options, const Platform& platform,
               std::uint64_t end_epoch, const std::optional<ResumeState>& resumed)
    : gpu_(open_gpu(*platform.gpus, options)),
      locality_(gpu_ ? gpu_->pci_address() : ""),
      job_(open, resumed ? resumed->applied_to(options) : options, platform, Job::Purpose::load,
           resumed ? &*resumed : nullptr),
      point_(resume_point_in(job_, resumed)),
      memory_(allocate_block_memory(job_)),
      bad_records_(job_.dataset.format(), options.on_error, *job_.context.notes),
      end_epoch_(end_epoch) {}

void Engine::deliver_to(std::shared_ptr<Accelerator> gpu) {
  pipeline_.reset();
  current_.batches_left = 0;
  gpu_ = std::move(gpu);
  locality_ = Locality(gpu_ ? gpu_->pci_address() : "");
}

std::uint64_t Engine::start_epoch(std::uint64_t number, Accelerator::Stream stream) {
  const bool resumes = ticket_ == 0 && number == point_.epoch;
  return start_at(resumes ? point_ : ResumePoint{number, 0}, stream);
}

std::uint64_t Engine::start_at(ResumePoint start, Accelerator::Stream stream) {
  const std::uint64_t batches = job_.order.shape().batches;
  const std::uint64_t number = start.epoch;
  ensure(number < end_epoch_ || end_epoch_ == Schedule::kEndless,
         "no epoch from end_epoch on is started");
  point_ = {number, std::min(start.batch, batches)};
  const bool follows =
      pipeline_ && current_.batches_left == 0 && start.batch == 0 && number == current_.number + 1;
  current_ = {.number = number,
              .number_in_pipeline = follows ? current_.number_in_pipeline + 1 : 0,
              .stream = stream,
              .start = Clock::now(),
              .stats = {.skipped = job_.dataset.survey().findings.skipped}};
  ++ticket_;
  if (follows) {
    pipeline_->counters().forget_before(current_.number_in_pipeline);
  } else if (point_.batch == batches) {
    pipeline_.reset();
  } else {
    pipeline_.reset();  // It must let go of the cache and the window first.
    pipeline_ = std::make_unique<Pipeline>(
        Pipeline::Setup{job_, memory_, locality_, bad_records_, changes_, gpu_, leaves_jpegs_},
        point_, end_epoch_ == Schedule::kEndless ? end_epoch_ : end_epoch_ - number);
  }
  current_.batches_left = batches - point_.batch;
  if (current_.batches_left == 0) point_ = {number + 1, 0};
  return ticket_;
}

std::optional<Batch> Engine::next(std::uint64_t ticket) {
  std::optional<Batch> batch;
  while (!try_next(ticket, std::chrono::hours(1), batch)) continue;
  return batch;
}

bool Engine::try_next(std::uint64_t ticket, Clock::duration patience, std::optional<Batch>& batch) {
  if (ticket != ticket_) {
    throw Error(
        "this epoch has ended, because another was started on its loader; use one loader for each");
  }
  batch.reset();
  EpochStats& stats = current_.stats;
  if (current_.batches_left == 0) {
    // The epoch ends when the trainer comes back from its last step.
    if (stats.seconds == 0) stats.seconds = seconds_since(current_.start);
    return true;
  }
  std::unique_ptr<StagedBatch> staged;
  try {
    staged = pipeline_->take(current_.stream, patience, stats.stall_seconds);
  } catch (...) {
    current_.batches_left = 0;
    pipeline_.reset();
    throw;
  }
  if (!staged) return false;
  point_ = --current_.batches_left > 0 ? ResumePoint{point_.epoch, point_.batch + 1}
                                       : ResumePoint{point_.epoch + 1, 0};
  stats.records += staged->ids().size() - staged->padding();
  stats.bytes += staged->payload_bytes();
  stats.skipped += staged->skipped();
  batch = Batch(std::move(staged));
  // Ranks must stay in step, even if all that one had for a batch was skipped.
  return batch->size() > 0 || job_.context.options.world_size > 1U;
}

std::string Engine::state() const {
  if (!state_) state_.emplace(job_.dataset, job_.spec, job_.context.options);
  state_->point = point_;
  return state_->to_json();
}

EpochStats Engine::stats() const {
  EpochStats stats = current_.stats;
  if (stats.seconds == 0 && ticket_ > 0) stats.seconds = seconds_since(current_.start);
  if (pipeline_) add_work(stats, pipeline_->counters().of(current_.number_in_pipeline));
  stats.source_seconds /= plan().placement.threads;
  return stats;
}

std::string Engine::bottleneck(const EpochTimes& times) const {
  const Bottleneck found = find_bottleneck(times);
  // A transform of images may be what decodes them.
  const bool may_shrink = found == Bottleneck::source || found == Bottleneck::batches ||
                          (found == Bottleneck::transform && leaves_jpegs_);
  return describe_bottleneck(times, plan()) +
         (may_shrink ? shrink_advice_(found == Bottleneck::source) : "");
}

std::string Engine::destination() const {
  if (!gpu_) return "cpu";
  const std::string cpus = locality_.cpus();
  return cpus.empty() ? gpu_->name() : fmt::format("{}, fed from CPUs {}", gpu_->name(), cpus);
}

}  // namespace forebay
