#include "forebay/loader.hpp"

#include "runtime/engine.hpp"

namespace forebay {

std::optional<Batch> Epoch::next() { return engine_->next(ticket_); }

Loader::Loader(const std::filesystem::path& dataset, const Options& options)
    : engine_(share(std::make_unique<Engine>(dataset, options, choose_platform(options)))) {}

Loader::Loader(const std::filesystem::path& dataset, const Options& options,
               std::string_view state) {
  const ResumeState resumed(state);
  engine_ = share(std::make_unique<Engine>(
      dataset, options, choose_platform(resumed.applied_to(options)), Schedule::kEndless, resumed));
}

std::uint64_t Loader::records() const { return engine_->job().dataset.index().records(); }

std::uint64_t Loader::batches_per_epoch() const { return engine_->job().order.shape().batches; }

Epoch Loader::epoch(std::uint64_t number, void* stream) {
  return {engine_, engine_->start_epoch(number, stream)};
}

std::uint64_t Loader::next_epoch() const { return engine_->resume_point().epoch; }

std::string Loader::state() const { return engine_->state(); }

EpochStats Loader::stats() const { return engine_->stats(); }

std::vector<std::string> Loader::notes() const { return engine_->job().context.notes->all(); }

}  // namespace forebay
