#pragma once

#include <mutex>
#include <vector>

#include "cache/region.hpp"

namespace forebay {

// A tier that simulates power cuts, by keeping a second copy that holds only the durable bytes.
class PowerCutRegion final : public Region {
 public:
  explicit PowerCutRegion(std::unique_ptr<Region> real);

  [[nodiscard]] std::span<std::byte> bytes() const override { return real_->bytes(); }
  void back(std::span<const std::byte> range) override;
  void persist(std::span<const std::byte> range) override;

  // From now on no flush has any effect. A processor may write a cache line back at any time, so
  // each line with unflushed stores is lost or kept at random. Returns the number of bytes lost.
  std::uint64_t cut_power(std::uint64_t seed);
  // After the cut, restores the durable bytes. Nobody else may be using the tier.
  void reboot();

 private:
  std::unique_ptr<Region> real_;
  std::mutex mutex_;
  Mapping durable_;
  std::vector<bool> is_backed_;  // By page. Only backed pages may be touched.
  bool has_power_ = true;
};

}  // namespace forebay
