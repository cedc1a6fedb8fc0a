#include "formats/survey/sortedness.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace forebay {
namespace {

using LabelShares = std::map<std::int64_t, double>;

// At least halfway from chance to always.
bool do_neighbours_agree(std::span<const std::int64_t> labels, const LabelShares& shares) {
  double by_chance = 0;
  for (const auto& [label, share] : shares) by_chance += share * share;
  double agreeing = 0;
  for (std::size_t i = 0; i + 1 < labels.size(); i += 2) {
    if (labels[i] == labels[i + 1]) agreeing += 2 / static_cast<double>(labels.size());
  }
  return agreeing >= (1 + by_chance) / 2;
}

// Neighbours seldom agree in classes of a record or two, but their labels still only rise, or fall.
bool has_trend(std::span<const std::int64_t> labels, const LabelShares& shares) {
  constexpr std::size_t kFewestLabels = 12;
  return shares.size() >= kFewestLabels &&
         (std::ranges::is_sorted(labels) || std::ranges::is_sorted(labels, std::greater()));
}

// A sample misses most of many classes, but classes are nearly always numbered in steps.
std::uint64_t count_classes(const LabelShares& shares, std::uint64_t pairs, std::uint64_t records) {
  const auto lowest = static_cast<std::uint64_t>(shares.begin()->first);
  std::uint64_t step = 0;
  std::uint64_t range = 0;
  for (const auto& [label, share] : shares) {
    range = static_cast<std::uint64_t>(label) - lowest;
    step = std::gcd(step, range);
  }
  std::uint64_t steps = range / std::max<std::uint64_t>(step, 1);
  // If nearly every pair has a class of its own, even steps may be those of the sample.
  const bool is_saturated = shares.size() > pairs * 3 / 4;
  if (is_saturated && steps + 1 == shares.size()) steps = range;
  if (steps < records) return steps + 1;
  return is_saturated ? records : shares.size();
}

}  // namespace

Sortedness::Sortedness(std::span<const std::int64_t> labels, std::uint64_t records) {
  LabelShares shares;
  for (const std::int64_t label : labels) shares[label] += 1 / static_cast<double>(labels.size());
  if (shares.size() < 2) return;
  is_shuffled = !do_neighbours_agree(labels, shares) && !has_trend(labels, shares);
  if (!is_shuffled) classes = count_classes(shares, labels.size() / 2, records);
}

}  // namespace forebay
