#include "forebay/loader.hpp"

#include "runtime/engine.hpp"

namespace forebay {

Epoch::Epoch(std::shared_ptr<Engine> engine, std::uint64_t ticket)
    : engine_(std::move(engine)), ticket_(ticket) {}

std::optional<Batch> Epoch::next() { return engine_->next(ticket_); }

Loader::Loader(const std::filesystem::path& dataset, const Options& options)
    : engine_(std::make_shared<Engine>(dataset, options, choose_parts(options))) {}

std::uint64_t Loader::records() const { return engine_->job().dataset().index().records(); }

std::uint64_t Loader::batches_per_epoch() const { return engine_->job().epoch_shape().batches; }

Epoch Loader::epoch(std::uint64_t number, void* stream) {
  return {engine_, engine_->start_epoch(number, stream)};
}

EpochStats Loader::stats() const { return engine_->stats(); }

std::vector<std::string> Loader::notes() const { return engine_->job().notes().all(); }

}  // namespace forebay
