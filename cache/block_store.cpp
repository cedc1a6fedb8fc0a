#include "cache/block_store.hpp"

#include <algorithm>

namespace forebay {

BlockStore::BlockStore(const Ranking& ranking, std::unique_ptr<ResidentSet> resident, Mapping dram)
    : ranking_(ranking),
      resident_(std::move(resident)),
      resident_blocks_(resident_ ? resident_->size() : 0),
      dram_(std::move(dram)),
      claimed_(resident_blocks_ + ranking.fitting(resident_blocks_, dram_.size())) {
  if (resident_) committer_ = std::jthread([this] { commit_filled_blocks(); });
}

BlockStore::~BlockStore() {
  const std::lock_guard lock(mutex_);
  closing_ = true;
  changed_.notify_all();
}

std::optional<BlockStore::Home> BlockStore::claim(std::uint32_t block) {
  const std::uint32_t rank = ranking_.rank_of(block);
  if (rank >= claimed_.size()) return std::nullopt;
  const bool in_tier = rank < resident_blocks_;
  bool must_fill = !claimed_[rank];
  if (in_tier && must_fill) {
    const ResidentSet::Claim claim = resident_->claim(rank);
    if (claim == ResidentSet::Claim::unavailable) return std::nullopt;
    must_fill = claim == ResidentSet::Claim::to_fill;
  }
  claimed_[rank] = true;
  return Home{in_tier ? resident_->place(rank).data()
                      : dram_.data() + ranking_.bytes(resident_blocks_, rank),
              in_tier, must_fill};
}

void BlockStore::filled(std::uint32_t block) {
  const std::uint32_t rank = ranking_.rank_of(block);
  if (rank >= resident_blocks_) return;
  const std::lock_guard lock(mutex_);
  uncommitted_.push_back(rank);
  changed_.notify_all();
}

void BlockStore::abandon(std::uint32_t block) {
  const std::uint32_t rank = ranking_.rank_of(block);
  claimed_[rank] = false;
  if (rank < resident_blocks_) resident_->abandon(rank);
}

bool BlockStore::is_on_its_way(std::uint32_t block) const {
  // In this order, since a filler seals before it unlocks.
  return resident_->is_being_filled_elsewhere(ranking_.rank_of(block)) || is_sealed(block);
}

void BlockStore::await_commit(std::optional<std::uint32_t> block) {
  std::unique_lock lock(mutex_);
  if (uncommitted_.empty()) return;
  const std::uint32_t rank = block ? ranking_.rank_of(*block) : uncommitted_.back();
  changed_.wait(lock, [&] { return std::ranges::count(uncommitted_, rank) == 0; });
}

void BlockStore::commit_filled_blocks() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closing_ || !uncommitted_.empty(); });
    if (uncommitted_.empty()) return;
    const std::uint32_t rank = uncommitted_.front();
    lock.unlock();
    resident_->commit(rank);
    lock.lock();
    uncommitted_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace forebay
