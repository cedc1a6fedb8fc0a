#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "formats/survey/class_table.hpp"

namespace forebay {

// Whose turn it is: a pattern of classes that repeats for ever, with each one's turns spread
// evenly. With equal weights each has one, so in any stretch the counts differ by one at most.
// Immutable.
class ClassCycle {
 public:
  // `weights` is a value of `class-weights`. Throws OptionError.
  ClassCycle(const ClassTable& classes, std::string_view weights, std::uint64_t key);

  [[nodiscard]] std::uint64_t length() const { return pattern_.size(); }
  [[nodiscard]] std::uint64_t turns_of(std::uint32_t number) const {
    return starts_[number + 1] - starts_[number];
  }
  [[nodiscard]] std::uint32_t class_at(std::uint64_t place) const {
    return pattern_[place % length()];
  }
  // How many turns a class has in [first, end).
  [[nodiscard]] std::uint64_t turns_in(std::uint32_t number, std::uint64_t first,
                                       std::uint64_t end) const {
    return turns_before(number, end) - turns_before(number, first);
  }

 private:
  [[nodiscard]] std::uint64_t turns_before(std::uint32_t number, std::uint64_t place) const {
    const auto own = std::span(places_).subspan(starts_[number], turns_of(number));
    return place / length() * own.size() +
           (std::ranges::lower_bound(own, place % length()) - own.begin());
  }

  std::vector<std::uint32_t> pattern_;
  std::vector<std::uint32_t> places_;  // In the pattern, by class.
  std::vector<std::uint32_t> starts_;  // Into `places_`, by class, and one more.
};

}  // namespace forebay
