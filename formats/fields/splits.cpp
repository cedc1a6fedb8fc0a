#include "formats/fields/splits.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "formats/fields/names.hpp"

namespace forebay {

std::string_view split_word_in(std::string_view part) {
  std::string_view found;
  for (const std::string_view word : letter_runs(part)) {
    if (split_of_word(word) == Split::unnamed) continue;
    if (!found.empty() && split_of_word(word) != split_of_word(found)) return {};
    found = word;
  }
  return found;
}

Split split_of_word(std::string_view word) {
  if (word.size() < 3 || word.size() > 10) return Split::unnamed;
  std::string lower = lower_case(word);
  if (lower.ends_with("set")) lower.resize(lower.size() - 3);
  if (is_one_of(lower, {"train", "training", "trainval"})) return Split::training;
  if (is_one_of(lower, {"val", "valid", "validation", "dev", "eval"})) return Split::validation;
  return is_one_of(lower, {"test", "testing", "holdout"}) ? Split::test : Split::unnamed;
}

Split split_of(std::string_view path) {
  for (; !path.empty(); path = folder_of(path)) {
    if (const std::string_view word = split_word_in(base_name(path)); !word.empty())
      return split_of_word(word);
  }
  return Split::unnamed;
}

void SplitFinder::add(std::string_view path) {
  for (std::string_view rest = path; !rest.empty() && found_.empty();) {
    const std::string_view part = take_until(rest, '/');
    const std::string_view word = split_word_in(part);
    if (word.empty()) continue;
    std::string shape = fmt::format("{}*{}", std::string_view(path.begin(), word.begin()),
                                    std::string_view(word.end(), part.end()));
    std::erase_if(shape, [](char letter) { return letter >= '0' && letter <= '9'; });
    const std::string_view name(path.begin(), part.end());
    const auto& [split, other] = seen_.try_emplace(shape, split_of_word(word), name).first->second;
    if (split != split_of_word(word)) found_ = fmt::format("{} and {}", quote(other), quote(name));
  }
}

}  // namespace forebay
