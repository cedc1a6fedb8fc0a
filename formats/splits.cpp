#include "formats/splits.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "formats/names.hpp"
#include "formats/opening.hpp"

namespace forebay {
namespace {

// Folders further up say nothing of a dataset: think of /home/test.
constexpr std::size_t kPartsThatNameASplit = 3;

// The word of one part of a path that names its split; empty if none does, or if several differ.
std::string_view split_word_in(std::string_view part) {
  std::string_view found;
  for (const std::string_view word : letter_runs(part)) {
    if (split_of_word(word) == Split::unnamed) continue;
    if (!found.empty() && split_of_word(word) != split_of_word(found)) return {};
    found = word;
  }
  return found;
}

// `word` is small, and `model` may be small, capitalised or all capitals.
std::string in_case_of(std::string_view model, std::string word) {
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (model[std::min<std::size_t>(at, 1)] < 'a') word[at] += 'A' - 'a';
  }
  return word;
}

// "part-*-of-*.csv" for "part-{0..3}-of-4.csv": splits differ in their counts of shards.
std::string with_any_numbers(const std::string& name) {
  std::string pattern(name, 0, name.size() - base_name(name).size());
  bool is_in_braces = false;
  for (const char letter : base_name(name)) {
    is_in_braces |= letter == '{';
    const bool is_wild = is_in_braces || letter == '*' || (letter >= '0' && letter <= '9');
    if (!is_wild || !pattern.ends_with('*')) pattern += is_wild ? '*' : letter;
    is_in_braces &= letter != '}';
  }
  return pattern;
}

}  // namespace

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

void refuse_mixed_splits(const std::string& dataset, const std::string& splits,
                         const Options& options) {
  refuse_to_guess(options,
                  fmt::format("{}: it holds {}, which are named like different splits; name one of "
                              "them, as a folder or with a pattern, or name both in braces, as in "
                              "'{{train,val}}*'",
                              dataset, splits));
}

std::vector<std::string> training_names_for(const std::string& name) {
  std::vector<std::string_view> words;  // The last first.
  std::string_view rest = trimmed(name, "/");
  for (std::size_t parts = 0; parts < kPartsThatNameASplit && !rest.empty(); ++parts) {
    const std::string_view word = split_word_in(base_name(rest));
    if (split_of_word(word) == Split::training) break;
    if (!word.empty()) words.push_back(word);
    rest = folder_of(rest);
  }
  std::vector<std::string> names;
  for (const char* const training : {"train", "training"}) {
    std::string sibling = name;
    // One more each time, for "test/test.csv".
    for (const std::string_view word : words) {
      const bool has_set = lower_case(word).ends_with("set");
      sibling.replace(word.data() - name.data(), word.size() - (has_set ? 3 : 0),
                      in_case_of(word, training));
      names.push_back(sibling);
    }
  }
  for (std::size_t exact = names.size(), i = 0; i < exact; ++i) {
    if (std::string wide = with_any_numbers(names[i]); wide != names[i]) names.push_back(wide);
    names.push_back(names[i].ends_with(".gz") ? std::string(without_extension(names[i]))
                                              : names[i] + ".gz");
  }
  return names;
}

}  // namespace forebay
