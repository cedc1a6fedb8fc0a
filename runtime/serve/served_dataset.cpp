#include "runtime/serve/served_dataset.hpp"

#include <pthread.h>

#include <future>

namespace forebay {
namespace {

std::atomic<unsigned> forks = 0;

}  // namespace

struct ServedDataset::Contents {
  explicit Contents(const Setup& setup)
      : job(setup.open, setup.options, setup.parts(), CacheDirectory::Role::tenant),
        keys(setup.open_keys ? std::make_unique<Dataset>(setup.open_keys(job), job.cache(),
                                                         Options{}, job.notes())
                             : nullptr),
        storage(allocate_storage(job, setup.hosting)),
        server(job, storage, setup.tally,
               {setup.leaving, std::bind_front(setup.arrived, std::cref(job)),
                std::bind_front(setup.failed, std::cref(job))}),
        first_epoch(job.ordering().epoch(0)) {
    setup.tally.disk_for_index +=
        job.dataset().scanned_bytes() + (keys ? keys->scanned_bytes() : 0);
  }

  Job job;
  std::unique_ptr<Dataset> keys;
  Storage storage;
  BlockServer server;
  Runs runs{job, server};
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
BlockStore& ServedDataset::store() const { return *contents_->storage.store; }
Runs& ServedDataset::runs() const { return contents_->runs; }

std::uint64_t ServedDataset::dram_bytes() const {
  const Plan& plan = contents_->storage.plan;
  return Overheads::table_bytes(job().cut().geometry) +
         (plan.window_in_tier ? 0 : plan.window_bytes) + plan.dram_resident_bytes;
}

std::uint64_t ServedDataset::private_tier_bytes() const {
  const Plan& plan = contents_->storage.plan;
  if (job().medium().traits().is_shared) return 0;
  return plan.resident_bytes + (plan.window_in_tier ? plan.window_bytes : 0);
}

Draw ServedDataset::stored_draw(std::uint64_t id) const {
  Draw draw{};
  contents_->first_epoch->draw(id, {&draw, 1});
  return draw;
}

std::optional<Draw> ServedDataset::next_visit(const Draw& draw) const {
  if (draw.visit + 1 == job().ordering().visits_per_epoch()) return std::nullopt;
  return Draw{draw.id, draw.visit + 1, contents_->first_epoch->visit(draw.visit + 1).block};
}

BlockServer::Hold ServedDataset::reach(const Runs::Guess& guess, const Draw& draw) const {
  if (!guess.trail) return server().touch(draw.block);
  const EpochShape shape = job().epoch_shape();
  const Stance stance{guess.epoch * shape.draws + draw.id, guess.epoch * shape.visits + draw.visit,
                      guess.reach, guess.end_draw};
  return server().follow(*guess.trail, stance, draw.block);
}

}  // namespace forebay
