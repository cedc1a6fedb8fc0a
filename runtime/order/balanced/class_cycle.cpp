#include "runtime/order/balanced/class_cycle.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "base/options/table.hpp"
#include "runtime/order/permutation.hpp"

namespace forebay {
namespace {

std::vector<double> weights_by_class(const ClassTable& classes, std::string_view text) {
  const std::vector<ClassWeight> stated = parse_class_weights(text);
  const std::string labels =
      fmt::format("the data has {} classes, with labels from {} to {}", classes.size(),
                  classes.label(0), classes.label(classes.size() - 1));
  if (!stated.empty() && !stated[0].label && stated.size() != classes.size()) {
    throw OptionError(fmt::format(
        "it has {} weights, but {}; give one for each, or name the labels, as in 7:4,9:0.5",
        stated.size(), labels));
  }
  std::vector<double> weights(classes.size(), 1);
  std::vector<bool> is_named(classes.size());
  std::vector<std::size_t> numbers(classes.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  for (std::size_t i = 0; i < stated.size(); ++i) {
    const std::int64_t label = stated[i].label ? stated[i].label.value_or(0) : classes.label(i);
    const auto found = std::ranges::partition_point(
        numbers, [&](std::size_t number) { return classes.label(number) < label; });
    if (found == numbers.end() || classes.label(*found) != label)
      throw OptionError(fmt::format("no record has the label {}; {}", label, labels));
    if (is_named[*found])
      throw OptionError(fmt::format("the label {} is there twice; name it once", label));
    is_named[*found] = true;
    weights[*found] = stated[i].weight;
  }
  if (std::ranges::max(weights) == 0) throw OptionError("all are 0; give some class more");
  return weights;
}

// Small whole weights are kept exactly, as are equal ones. No class is rounded down to nothing.
std::vector<std::uint32_t> turns_for(std::span<const double> weights) {
  const double most_turns = std::max(65536.0, 16.0 * static_cast<double>(weights.size()));
  const double heaviest = std::ranges::max(weights);
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  const auto all = [&](auto holds) { return std::ranges::all_of(weights, holds); };
  double unit = sum / most_turns;
  if (sum <= most_turns && all([](double weight) { return weight == std::trunc(weight); }))
    unit = 1;
  if (all([&](double weight) { return weight == 0 || weight == heaviest; })) unit = heaviest;
  std::vector<std::uint32_t> turns;
  for (const double weight : weights)
    turns.push_back(
        weight == 0 ? 0 : static_cast<std::uint32_t>(std::max(1.0, std::round(weight / unit))));
  return turns;
}

}  // namespace

ClassCycle::ClassCycle(const ClassTable& classes, std::string_view weights, std::uint64_t key)
    : starts_{0} {
  const std::vector<std::uint32_t> turns = turns_for(
      with_option_name("class-weights", [&] { return weights_by_class(classes, weights); }));
  // Each turn's time within the pattern, in 32 bits.
  std::vector<std::pair<std::uint64_t, std::uint32_t>> timed;
  for (std::uint32_t number = 0; number < turns.size(); ++number) {
    const std::uint64_t phase = derive_key(key, number) >> 32U;
    for (std::uint64_t turn = 0; turn < turns[number]; ++turn)
      timed.emplace_back((turn << 32U | phase) / turns[number], number);
    starts_.push_back(starts_.back() + turns[number]);
  }
  std::ranges::sort(timed);
  places_.resize(timed.size());
  std::vector<std::uint32_t> next = starts_;
  for (const auto& [time, number] : timed) {
    places_[next[number]++] = static_cast<std::uint32_t>(pattern_.size());
    pattern_.push_back(number);
  }
}

}  // namespace forebay
