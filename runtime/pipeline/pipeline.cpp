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

std::optional<WidenedField> widened_field(const Pipeline::Setup& setup) {
  const ImageTransform* const images = setup.job.batches.images.get();
  if (!setup.gpu || images == nullptr) return std::nullopt;
  const std::optional<Normalization> to_float = images->to_float();
  if (!to_float || !images->may_widen()) return std::nullopt;
  return WidenedField{images->field(), images->is_planar(), *to_float};
}

std::unique_ptr<Ordering> order_with_long_reads(const Pipeline::Setup& setup) {
  const RankOrder& order = setup.job.order;
  const std::uint32_t blocks = setup.memory.plan.placement.blocks_per_read;
  return blocks > 1 ? order.deal().order_for(order.lanes(), blocks) : nullptr;
}

}  // namespace

Pipeline::Pipeline(const Setup& setup, ResumePoint start, std::uint64_t epochs)
    : setup_(setup),
      first_draw_(start.batch * setup.job.context.options.batch_size),
      with_long_reads_(order_with_long_reads(setup)),
      schedule_(with_long_reads_ ? *with_long_reads_ : setup.job.order.ordering(),
                setup.job.order.shape(), start.epoch, epochs),
      // An epoch's visits may be open at once, and the next sub-dataset's after them.
      marks_(setup.job.slots.size() + setup.job.order.ordering().most_open_visits(),
             setup.job.order.layout().size(), first_draw_),
      ring_(setup.memory.plan.placement.ring_depth, setup.memory.plan.placement.batches_per_claim,
            {start.batch, schedule_.total(schedule_.shape().batches)}),
      fields_(setup.job.batches.staged_fields(setup.gpu != nullptr)),
      pool_(std::make_shared<BatchPool>(
          setup.gpu,
          BatchPool::Shape{
              .fields = fields_,
              .records = std::min(schedule_.shape().batch_size, schedule_.shape().draws),
              .ordinary_bytes = setup.job.batches.overheads.ordinary_batch_bytes,
              .most_kept = setup.memory.plan.placement.ring_depth + 1,
              .widened = widened_field(setup)})),
      singles_{{}, setup.job.batches.records.open(setup.job.batches.overheads.single_read_bytes)} {
  try {
    threads_.push_back(start_thread("forebay-refill", &setup.locality, [this] { refill(); }));
    for (std::uint32_t i = 0; i < setup.memory.plan.placement.threads; ++i) {
      threads_.push_back(start_thread("forebay-gather", &setup.locality, [this] { gather(); }));
    }
    // Decoding needs CPUs more than it needs near memory, and several GPUs may share one node.
    for (std::uint32_t i = 0; i < setup.memory.plan.placement.image_threads; ++i) {
      threads_.push_back(start_thread("forebay-image", nullptr, [this] { image_threads_.work(); }));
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
  marks_.stop();
  ring_.stop();
  image_threads_.stop();
}

void Pipeline::refill() {
  const Job& job = setup_.job;
  try {
    Refill({setup_.memory.for_fetcher(job), schedule_, marks_, counters_,
            setup_.memory.page_ahead_bytes, setup_.memory.outgrows_memory,
            job.order.ordering().even_room_bytes(), first_draw_})
        .run();
  } catch (const std::exception&) {
    marks_.fail(std::current_exception());
  }
}

void Pipeline::gather() {
  const Job& job = setup_.job;
  std::optional<ImageStage::Setup> images;
  if (const ImageTransform* const transform = job.batches.images.get()) {
    images.emplace(ImageStage::Setup{*transform, job.batches.parsed_fields,
                                     job.batches.overheads.ordinary_batch_bytes, setup_.bad_records,
                                     *job.context.notes, &image_threads_, setup_.leaves_jpegs});
  }
  Gatherer({job.dataset, job.batches.records.decoder(), job.order.layout(), schedule_, marks_,
            ring_, *pool_, singles_, counters_, setup_.bad_records, setup_.changes,
            *job.context.medium,
            job.context.medium->traits().is_paged && setup_.memory.page_ahead_bytes == 0, images})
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
