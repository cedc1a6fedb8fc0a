#include "cache/block_cache.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "base/memory.hpp"

namespace forebay {

BlockCache::BlockCache(const SlotTable& table, std::unique_ptr<ResidentSet> resident, Mapping dram)
    : table_(table),
      resident_(std::move(resident)),
      dram_(std::move(dram)),
      first_in_dram_(static_cast<std::uint32_t>(std::ranges::count_if(
          table.blocks(), [&](BlockId block) { return is_resident(block); }))),
      end_in_dram_(first_in_dram_ + table.fitting(first_in_dram_, dram_.size())) {
  if (resident_) committer_ = std::jthread([this] { commit_filled_blocks(); });
}

BlockCache::~BlockCache() {
  const std::lock_guard lock(mutex_);
  closing_ = true;
  changed_.notify_all();
}

std::optional<BlockCache::Claim> BlockCache::claim(BlockId block) {
  if (!stays(block)) return std::nullopt;
  if (!is_resident(block)) return Claim{place_in_dram(block), false, claimed_.insert(block).second};
  const ResidentSet::Claim claim =
      claimed_.contains(block) ? ResidentSet::Claim::present : resident_->claim(slot_in_set(block));
  if (claim == ResidentSet::Claim::unavailable) return std::nullopt;
  claimed_.insert(block);
  return Claim{resident_->place(slot_in_set(block)).data(), true,
               claim == ResidentSet::Claim::to_fill};
}

void BlockCache::filled(BlockId block) {
  const std::lock_guard lock(mutex_);
  if (!is_resident(block)) {
    filled_in_dram_.insert(block);
    return;
  }
  uncommitted_.push_back(slot_in_set(block));
  changed_.notify_all();
}

void BlockCache::abandon(BlockId block) {
  claimed_.erase(block);
  if (is_resident(block)) resident_->abandon(slot_in_set(block));
}

bool BlockCache::is_on_its_way(BlockId block) const {
  if (!is_resident(block) || given_up_.contains(block)) return false;
  // In this order, since a filler seals before it unlocks.
  return resident_->is_being_filled_elsewhere(slot_in_set(block)) || is_sealed(block);
}

void BlockCache::give_up_on_fillers() {
  for (std::uint32_t slot = 0; slot < resident_->size(); ++slot) {
    if (resident_->is_being_filled_elsewhere(slot))
      given_up_.insert(resident_->table().blocks()[slot]);
  }
}

const std::byte* BlockCache::find_filled(BlockId block) {
  if (is_resident(block)) {
    await_commit(block);
    const std::uint32_t slot = slot_in_set(block);
    return resident_->matches_seal(slot) ? resident_->place(slot).data() : nullptr;
  }
  const std::lock_guard lock(mutex_);
  return filled_in_dram_.contains(block) ? place_in_dram(block) : nullptr;
}

void BlockCache::cool(BlockId block) const {
  if (!is_resident(block)) return;
  const std::span<std::byte> pages = whole_pages(resident_->place(slot_in_set(block)));
  ::madvise(pages.data(), pages.size(), MADV_COLD);
}

void BlockCache::await_commit(BlockId block) {
  std::unique_lock lock(mutex_);
  if (uncommitted_.empty()) return;
  changed_.wait(lock, [&] { return std::ranges::count(uncommitted_, slot_in_set(block)) == 0; });
}

void BlockCache::settle() {
  if (!resident_) return;
  std::unique_lock lock(mutex_);
  if (!uncommitted_.empty()) {
    const std::uint32_t last = uncommitted_.back();
    changed_.wait(lock, [&] { return std::ranges::count(uncommitted_, last) == 0; });
  }
  // Under the shim, only the engine's own threads have its descriptors.
  is_look_wanted_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return !is_look_wanted_; });
}

void BlockCache::commit_filled_blocks() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait_for(lock, std::chrono::seconds(1),
                      [&] { return closing_ || is_look_wanted_ || !uncommitted_.empty(); });
    if (std::exchange(is_look_wanted_, false) || uncommitted_.empty()) {
      resident_->warn_if_removed();
      changed_.notify_all();
      if (closing_ && uncommitted_.empty()) return;
      continue;
    }
    const std::uint32_t slot = uncommitted_.front();
    lock.unlock();
    resident_->commit(slot);
    lock.lock();
    uncommitted_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace forebay
