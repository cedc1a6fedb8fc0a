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
  if (const auto known = claimed_.find(block); known != claimed_.end())
    return Claim{known->second, is_resident(block), false};
  const std::optional<Claim> claim =
      is_resident(block) ? claim_in_set(block) : claim_in_dram(block);
  if (claim) claimed_[block] = claim->room;
  return claim;
}

std::optional<BlockCache::Claim> BlockCache::claim_in_set(BlockId block) {
  const ResidentSet::Claim claim = resident_->claim(slot_in_set(block));
  if (claim == ResidentSet::Claim::unavailable) return std::nullopt;
  const std::span<std::byte> room = resident_->place(slot_in_set(block));
  const bool must_fill = claim == ResidentSet::Claim::to_fill;
  if (!must_fill || !table_.has_sampled_sizes()) return Claim{room, true, must_fill};
  if (!room.empty() || promise(block, resident_->free_bytes())) return Claim{{}, true, true};
  resident_->abandon(slot_in_set(block));
  return std::nullopt;
}

std::optional<BlockCache::Claim> BlockCache::claim_in_dram(BlockId block) {
  if (table_.has_sampled_sizes()) {
    return promise(block, dram_.size() - taken_dram_bytes_) ? std::optional(Claim{{}, false, true})
                                                            : std::nullopt;
  }
  const std::uint64_t start = table_.bytes(first_in_dram_, table_.slot_of(block));
  return Claim{dram_.bytes().subspan(start, slot_bytes(block)), false, true};
}

bool BlockCache::promise(BlockId block, std::uint64_t free_bytes) {
  std::uint64_t& promised_bytes = promised_bytes_.at(is_resident(block) ? 1 : 0);
  if (promised_bytes + slot_bytes(block) > free_bytes) return false;
  promised_bytes += slot_bytes(block);
  promised_.insert(block);
  return true;
}

void BlockCache::withdraw_promise(BlockId block) {
  if (promised_.erase(block) > 0)
    promised_bytes_.at(is_resident(block) ? 1 : 0) -= slot_bytes(block);
}

std::span<std::byte> BlockCache::make_room(BlockId block, std::uint64_t size_bytes) {
  withdraw_promise(block);
  if (is_resident(block)) {
    if (!resident_->make_place(slot_in_set(block), size_bytes)) return {};
    return claimed_[block] = resident_->place(slot_in_set(block));
  }
  if (size_bytes > dram_.size() - taken_dram_bytes_) return {};
  taken_dram_bytes_ += size_bytes;
  return claimed_[block] = dram_.bytes().first(taken_dram_bytes_).last(size_bytes);
}

void BlockCache::filled(BlockId block) {
  const std::lock_guard lock(mutex_);
  if (!is_resident(block)) {
    filled_in_dram_[block] = claimed_.at(block).data();
    return;
  }
  uncommitted_.push_back(slot_in_set(block));
  changed_.notify_all();
}

void BlockCache::abandon(BlockId block) {
  claimed_.erase(block);
  withdraw_promise(block);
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
  return filled_in_dram_.contains(block) ? filled_in_dram_[block] : nullptr;
}

void BlockCache::cool(BlockId block) const {
  if (!is_resident(block)) return;
  const std::span<std::byte> pages = whole_pages(resident_->place(slot_in_set(block)));
  constexpr int kCold = 20;  // MADV_COLD, which older headers lack.
  ::madvise(pages.data(), pages.size(), kCold);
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
