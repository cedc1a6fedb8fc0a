#include "frontends/preload/host/process.hpp"

#include "frontends/preload/settings.hpp"

namespace forebay::preload {

Process::Process(const Greeting& greeting, const Session& session)
    : options_(shim_options()),
      roots_(greeting.roots, greeting.roots + greeting.root_count),
      session_(session) {
  if (!options_.cache.empty()) options_.cache = std::filesystem::absolute(options_.cache);
}

std::vector<std::shared_ptr<ServedDataset>> Process::open_datasets() {
  std::vector<std::shared_ptr<ServedDataset>> open;
  const Lock locked = lock();
  std::erase_if(datasets_, [](const auto& dataset) { return dataset.expired(); });
  for (const auto& known : datasets_) {
    if (auto dataset = known.lock()) open.push_back(std::move(dataset));
  }
  return open;
}

ServedDataset::Setup Process::setup(const Options& options) {
  ShimBudget budget{options_.dram.bytes};
  for (const auto& dataset : open_datasets()) {
    budget = {left_after(budget.dram_bytes, dataset->dram_bytes()), false,
              budget.private_tier_bytes + dataset->private_tier_bytes()};
  }
  return {.options = options,
          .platform =
              [this, options] {
                Platform platform =
                    choose_platform(options, std::make_shared<SessionNotes>(session_));
                platform.checked_seals = session_.checked_seals();
                return platform;
              },
          .open = {},
          .budget = budget,
          .counters = session_.counters(),
          .leaving = std::bind_front(&Overlays::lift, &overlays_)};
}

std::shared_ptr<ServedDataset> Process::open_in(LazyDataset& served, Lock& lock, const Open& open) {
  lock.unlock();
  const std::lock_guard opening(opening_);
  lock.lock();
  if (!served.needs_opening()) return served.dataset;
  lock.unlock();
  const std::shared_ptr<ServedDataset> dataset = attempt(open, std::shared_ptr<ServedDataset>());
  lock.lock();
  datasets_.push_back(dataset);
  served = {dataset, dataset == nullptr};
  return served.dataset;
}

ShimCounters::Count& Process::count_for(const BlockServer::Hold& hold) const {
  ShimCounters& counters = session_.counters();
  if (!hold) return counters.from_source;
  return hold.in_tier ? counters.from_tier : counters.from_dram;
}

void Process::warn_of_fallback(const std::exception& error) const noexcept {
  try {
    warn(std::string(error.what()) + "; the program reads the source itself");
  } catch (const std::exception&) {
    return;  // There is no memory to say it with.
  }
}

void Process::before_fork() {
  mutex_.lock();
  overlays_.before_fork();
}

void Process::after_fork_in_parent() {
  overlays_.after_fork_in_parent();
  mutex_.unlock();
}

void Process::after_fork_in_child() {
  overlays_.after_fork_in_child();
  ServedDataset::note_fork();
  datasets_.clear();
  std::construct_at(&opening_);  // Its holder, if it had one, is not in this process.
  mutex_.unlock();
}

void Process::before_exit() {
  for (const auto& dataset : open_datasets()) dataset->cache().settle();
}

}  // namespace forebay::preload
