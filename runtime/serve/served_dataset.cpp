#include "runtime/serve/served_dataset.hpp"

#include <pthread.h>

#include <future>

namespace forebay {
namespace {

std::atomic<unsigned> forks = 0;

}  // namespace

struct ServedDataset::Contents {
  explicit Contents(const Setup& setup)
      : job(setup.open, setup.options, setup.platform(), Job::Purpose::serve),
        keys(setup.open_keys
                 ? std::make_unique<Dataset>(setup.open_keys(job.context), job.context.cache(),
                                             Options{}, *job.context.notes, Dataset::Extras{})
                 : nullptr),
        memory(allocate_block_memory(job, setup.budget)),
        server(job, memory, setup.counters,
               {setup.leaving, std::bind_front(setup.arrived, std::cref(job)),
                std::bind_front(setup.failed, std::cref(job.context))},
               forks > 0),
        first_epoch(job.order.ordering().epoch(0)) {
    setup.counters.disk_for_index +=
        job.dataset.scanned_bytes() + (keys ? keys->scanned_bytes() : 0);
  }

  Job job;
  std::unique_ptr<Dataset> keys;
  BlockMemory memory;
  BlockServer server;
  SequenceDetector sequences{job.order.layout(), server};
  std::unique_ptr<EpochOrder> first_epoch;
};

ServedDataset::ServedDataset(const Setup& setup) : forks_at_birth_(forks) {
  std::promise<Contents*> promise;
  std::future<Contents*> opened = promise.get_future();
  thread_ = std::make_unique<std::thread>([&setup, promise = std::move(promise)]() mutable {
    ::pthread_setname_np(::pthread_self(), "forebay-serve");
    // Not on the stack, which the child of a fork would reuse.
    std::unique_ptr<Contents> contents;
    try {
      contents = std::make_unique<Contents>(setup);
    } catch (const std::exception&) {
      return promise.set_exception(std::current_exception());
    }
    promise.set_value(contents.get());
    contents->server.run();
  });
  try {
    contents_ = opened.get();
  } catch (const std::exception&) {
    thread_->join();
    throw;
  }
}

ServedDataset::~ServedDataset() {
  if (is_inherited()) {
    std::ignore = thread_.release();  // It was left behind in the parent.
    return;
  }
  contents_->server.stop();
  thread_->join();
}

void ServedDataset::note_fork() { ++forks; }
bool ServedDataset::is_inherited() const { return forks != forks_at_birth_; }

const Job& ServedDataset::job() const { return contents_->job; }
const Index& ServedDataset::keys() const { return contents_->keys->index(); }
BlockServer& ServedDataset::server() const { return contents_->server; }
BlockCache& ServedDataset::cache() const { return *contents_->memory.cache; }
SequenceDetector& ServedDataset::sequences() const { return contents_->sequences; }

std::uint64_t ServedDataset::dram_bytes() const {
  const Placement& plan = contents_->memory.plan.placement;
  return Overheads::table_bytes(job().workload.blocks) +
         (plan.window_in_tier ? 0 : plan.window_bytes) + plan.dram_resident_bytes;
}

std::uint64_t ServedDataset::private_tier_bytes() const {
  const Placement& plan = contents_->memory.plan.placement;
  if (job().context.medium->traits().is_shared) return 0;
  return plan.resident_bytes + (plan.window_in_tier ? plan.window_bytes : 0);
}

Draw ServedDataset::stored_draw(std::uint64_t id) const {
  Draw draw{};
  contents_->first_epoch->draw(id, {&draw, 1});
  return draw;
}

std::optional<Draw> ServedDataset::next_visit(const Draw& draw) const {
  if (draw.visit + 1 == job().order.ordering().visits_per_epoch()) return std::nullopt;
  return Draw{draw.id, draw.visit + 1, contents_->first_epoch->visit(draw.visit + 1).block};
}

BlockServer::Hold ServedDataset::reach(const SequenceDetector::Guess& guess,
                                       const Draw& draw) const {
  if (!guess.ahead) return server().touch(draw.block);
  const EpochShape shape = job().order.shape();
  const ReaderPlace place{guess.epoch * shape.draws + draw.id,
                          guess.epoch * shape.visits + draw.visit, guess.reach, guess.end_draw};
  return server().follow(*guess.ahead, place, draw.block);
}

}  // namespace forebay
