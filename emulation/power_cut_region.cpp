#include "emulation/power_cut_region.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <random>

#include "base/units.hpp"

namespace forebay {
namespace {

using Line = std::array<std::uint64_t, 8>;

// Other threads may be storing to the line, as in a real power cut. Like the hardware, this copy
// tears nothing smaller than a word.
[[gnu::no_sanitize_thread]] Line line_at(const std::byte* data) {
  std::uint64_t words[std::tuple_size_v<Line>];  // NOLINT(modernize-avoid-c-arrays)
  const auto* from = reinterpret_cast<const volatile std::uint64_t*>(data);
  for (std::uint64_t& word : words) word = *from++;
  return std::to_array(words);
}

// Copies the cache lines of [first, end) that differ, and that `is_chosen`. Lines that agree are
// not written, so zeros take no memory.
template <class Choose>
void copy_lines(std::byte* to, const std::byte* from, std::uint64_t first, std::uint64_t end,
                Choose is_chosen) {
  for (std::uint64_t at = round_down(first, sizeof(Line)); at < end; at += sizeof(Line)) {
    const Line line = line_at(from + at);
    if (line != line_at(to + at) && is_chosen()) std::memcpy(to + at, line.data(), sizeof line);
  }
}

constexpr auto kAll = [] { return true; };

}  // namespace

PowerCutRegion::PowerCutRegion(std::unique_ptr<Region> real)
    : real_(std::move(real)),
      durable_(Mapping::anonymous(real_->bytes().size())),
      is_backed_(durable_.size() / kPageBytes) {}

void PowerCutRegion::back(std::span<const std::byte> range) {
  real_->back(range);
  const std::lock_guard lock(mutex_);
  const std::uint64_t end = offset_of(range) + range.size();
  for (std::uint64_t at = round_down(offset_of(range)); at < end; at += kPageBytes) {
    // What an earlier run left is durable.
    if (!is_backed_[at / kPageBytes])
      copy_lines(durable_.data(), bytes().data(), at, at + kPageBytes, kAll);
    is_backed_[at / kPageBytes] = true;
  }
}

void PowerCutRegion::persist(std::span<const std::byte> range) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t first = offset_of(range);
  if (has_power_) copy_lines(durable_.data(), bytes().data(), first, first + range.size(), kAll);
}

std::uint64_t PowerCutRegion::cut_power(std::uint64_t seed) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(has_power_, false)) return 0;
  std::mt19937_64 random(seed);
  std::uint64_t lost_bytes = 0;
  for (std::uint64_t at = 0; at < durable_.size(); at += kPageBytes) {
    if (!is_backed_[at / kPageBytes]) continue;
    copy_lines(durable_.data(), bytes().data(), at, at + kPageBytes, [&] {
      const bool is_kept = random() % 2 == 0;
      lost_bytes += is_kept ? 0 : sizeof(Line);
      return is_kept;
    });
  }
  return lost_bytes;
}

void PowerCutRegion::reboot() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(has_power_, true)) return;
  for (std::uint64_t at = 0; at < durable_.size(); at += kPageBytes) {
    if (is_backed_[at / kPageBytes])
      copy_lines(bytes().data(), durable_.data(), at, at + kPageBytes, kAll);
  }
}

}  // namespace forebay
