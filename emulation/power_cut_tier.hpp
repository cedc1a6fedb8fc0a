#pragma once

#include <mutex>
#include <vector>

#include "cache/tier.hpp"

namespace forebay {

// A tier that knows what a power cut would leave of it. It keeps a second copy: of what is durable.
class PowerCutTier final : public Tier {
 public:
  explicit PowerCutTier(std::unique_ptr<Tier> real);

  [[nodiscard]] std::span<std::byte> bytes() const override { return real_->bytes(); }
  void back(std::span<const std::byte> range) override;
  void persist(std::span<const std::byte> range) override;

  // From now on no flush has any effect. A processor may write a cache line back at any time, so
  // each that holds unflushed stores is lost or kept by chance. Returns the bytes of those lost.
  std::uint64_t cut_power(std::uint64_t seed);
  // After the cut, makes the tier hold what it left. Nobody else may be using the tier.
  void reboot();

 private:
  std::unique_ptr<Tier> real_;
  std::mutex mutex_;
  Mapping durable_;
  std::vector<bool> is_backed_;  // By page. Only those may be touched.
  bool has_power_ = true;
};

}  // namespace forebay
