#include "runtime/pipeline/pipeline.hpp"

#include <pthread.h>

#include "runtime/pipeline/refill.hpp"

namespace forebay {
namespace {

// With a null `locality`, it runs wherever the process may.
template <class Body>
std::jthread start_thread(const char* name, const Locality* locality, Body body) {
  return std::jthread([name, locality, body] {
    ::pthread_setname_np(::pthread_self(), name);
    if (locality != nullptr) locality->bind_this_thread();
    try {
      body();
    } catch (const Stopped&) {
      return;
    }
  });
}

std::optional<WidenedField> widened_field(const Pipeline::Parts& parts) {
  const ImageTransform* const images = parts.job.image_transform();
  if (!parts.gpu || images == nullptr) return std::nullopt;
  const std::optional<Normalization> to_float = images->to_float();
  if (!to_float || !images->may_widen()) return std::nullopt;
  return WidenedField{images->field(), images->is_planar(), *to_float};
}

}  // namespace

Pipeline::Pipeline(const Parts& parts, Position start, std::uint64_t epochs)
    : parts_(parts),
      first_draw_(start.batch * parts.job.options().batch_size),
      schedule_(parts.job.ordering(), parts.job.epoch_shape(), start.epoch, epochs),
      // An epoch's visits may be open at once, and the next sub-dataset's after them.
      supply_(parts.job.ranking().size() + parts.job.ordering().most_open_visits(),
              parts.job.layout().blocks().size(), first_draw_),
      ring_(parts.plan.ring_depth, parts.plan.batches_per_claim,
            {start.batch, schedule_.total(schedule_.shape().batches)}),
      fields_(parts.job.staged_fields(parts.gpu != nullptr)),
      pool_(std::make_shared<BatchPool>(
          parts.gpu, BatchPool::Shape{.fields = fields_,
                                      .records = std::min(schedule_.shape().batch_size,
                                                          schedule_.shape().draws),
                                      .ordinary_bytes = parts.job.overheads().ordinary_batch_bytes,
                                      .most_kept = parts.plan.ring_depth + 1,
                                      .widened = widened_field(parts)})),
      singles_{{}, {parts.job.dataset().source(), parts.job.overheads().single_read_bytes}} {
  try {
    threads_.push_back(start_thread("forebay-refill", &parts.locality, [this] { refill(); }));
    for (std::uint32_t i = 0; i < parts.plan.threads; ++i) {
      threads_.push_back(start_thread("forebay-gather", &parts.locality, [this] { gather(); }));
    }
    // Decoding needs CPUs more than it needs near memory, and several GPUs may share one node.
    for (std::uint32_t i = 0; i < parts.plan.image_threads; ++i) {
      threads_.push_back(start_thread("forebay-image", nullptr, [this] { crew_.work(); }));
    }
  } catch (...) {
    stop();
    throw;
  }
}

Pipeline::~Pipeline() {
  stop();
  pool_->close();  // Batches that the user keeps keep the pool alive.
}

void Pipeline::stop() {
  supply_.stop();
  ring_.stop();
  crew_.stop();
}

void Pipeline::refill() {
  const Job& job = parts_.job;
  try {
    Refill({job.dataset().source(), job.layout(), parts_.store, parts_.window, schedule_, supply_,
            ledger_, job.medium(), job.notes(), job.page_ahead_bytes(), job.ordering().slot_bytes(),
            first_draw_})
        .run();
  } catch (const std::exception&) {
    supply_.fail(std::current_exception());
  }
}

void Pipeline::gather() {
  const Job& job = parts_.job;
  std::optional<ImageStage::Parts> images;
  if (const ImageTransform* const transform = job.image_transform()) {
    images.emplace(ImageStage::Parts{*transform, job.dataset().decoder().fields(),
                                     job.overheads().ordinary_batch_bytes, parts_.bad_records,
                                     job.notes(), &crew_});
  }
  Gatherer({job.dataset(), job.layout(), schedule_, supply_, ring_, *pool_, singles_, ledger_,
            parts_.bad_records, parts_.changes, job.medium(),
            job.medium().traits().is_paged && job.page_ahead_bytes() == 0, images})
      .run();
}

std::unique_ptr<StagedBatch> Pipeline::take(Accelerator::Stream stream, Clock::duration patience,
                                            double& stall_seconds) {
  BatchRing::Outcome outcome = ring_.take(patience, stall_seconds);
  if (outcome.error) std::rethrow_exception(outcome.error);
  if (outcome.batch) pool_->lend(*outcome.batch, stream);
  return std::move(outcome.batch);
}

}  // namespace forebay
