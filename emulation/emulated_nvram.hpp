#pragma once

#include <mutex>
#include <vector>

#include "cache/medium.hpp"
#include "emulation/nvram_model.hpp"

namespace forebay {

// NVRAM made of the cache's own files, and of waiting: each access takes at least as long as an
// NvramModel says. Jobs that use one cache directory share one device.
//
// The engine reports its own loads and stores. pace_stores() times what the kernel writes.
class EmulatedNvram final : public Medium {
 public:
  // `cache` may be null. `seed` decides what a power cut loses.
  EmulatedNvram(const NvramProfile& profile, const CacheDirectory* cache, std::uint64_t seed,
                std::shared_ptr<Notes> notes);

  [[nodiscard]] std::optional<Traffic> traffic() const override;
  [[nodiscard]] std::unique_ptr<Region> map(const CacheFile& file) override;
  void did_read(std::span<const Range> ranges, Clock::time_point start) override;
  void did_write(Range range, Clock::time_point start) override;

  // Whether `address` lies in one of its tiers.
  [[nodiscard]] bool holds(const std::byte* address) const;
  [[nodiscard]] std::uint32_t new_writer() const { return model_.new_writer(); }
  // What a writer should store at once, so that others wait for it no more than a moment.
  [[nodiscard]] std::uint64_t turn_bytes() const { return turn_bytes_; }
  // Returns when a store that could begin at `start` is complete. It does not block.
  Clock::time_point store(std::uint32_t writer, Range range, Clock::time_point start);
  // Cuts the power now, instead of when the profile says. The profile must have `power-cut`.
  void cut_power();

 private:
  class Piece;
  void lose_unflushed_stores();

  std::optional<std::uint64_t> power_cut_bytes_;
  std::uint64_t turn_bytes_;
  std::uint64_t seed_;
  std::shared_ptr<Notes> notes_;
  std::string why_unshared_;  // Empty if other jobs have the same timeline.
  Mapping timeline_;
  NvramModel model_;

  mutable std::mutex mutex_;
  std::vector<Piece*> pieces_;
  Traffic traffic_;
  double load_seconds_ = 0;  // What the model allows for all threads' loads.
  bool has_told_of_lateness_ = false;
  bool has_power_ = true;
};

}  // namespace forebay
