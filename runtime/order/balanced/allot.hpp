#pragma once

#include <algorithm>
#include <span>

#include "base/units.hpp"

namespace forebay {

// Records that are drawn in a fixed cycle.
struct Claimant {
  std::uint64_t records;
  std::uint64_t drawn;  // So far.
  std::uint64_t seed;   // Settles ties.
  std::uint64_t granted = 0;
};

// Shares `draws` out among `claimants`, giving each draw to the records that have been drawn least.
// So records that were drawn too seldom catch up at their next turn.
inline void allot(std::span<Claimant> claimants, std::uint64_t draws) {
  if (claimants.size() == 1) {
    claimants[0].granted = draws;
    return;
  }
  // Levels are draws for each record, in fixed point.
  constexpr unsigned kFraction = 20;
  const auto due = [](const Claimant& claimant, std::uint64_t level) {
    const __uint128_t fixed =
        __uint128_t{level} * claimant.records + (claimant.seed >> (64 - kFraction));
    return left_after(static_cast<std::uint64_t>(fixed >> kFraction), claimant.drawn);
  };
  std::uint64_t level = 0;
  std::uint64_t too_high =
      scale(claimants[0].drawn + draws + 1, 1U << kFraction, claimants[0].records) + 1;
  while (too_high - level > 1) {
    const std::uint64_t middle = level + (too_high - level) / 2;
    std::uint64_t sum = 0;
    for (const Claimant& claimant : claimants) sum += due(claimant, middle);
    (sum <= draws ? level : too_high) = middle;
  }
  for (Claimant& claimant : claimants) draws -= claimant.granted = due(claimant, level);
  for (Claimant& claimant : claimants) {
    const std::uint64_t more = std::min(draws, due(claimant, too_high) - claimant.granted);
    claimant.granted += more;
    draws -= more;
  }
}

}  // namespace forebay
