#include "formats/registry/training_split.hpp"

#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "forebay/error.hpp"
#include "formats/fields/names.hpp"
#include "formats/fields/splits.hpp"
#include "io/find_files.hpp"

namespace forebay {
namespace {

using Names = std::vector<std::string>;

// The words of `name` that mark it as held out, the last first. The views are of `name`.
std::vector<std::string_view> held_out_words(std::string_view name) {
  // Folders further up say nothing of a dataset: think of /home/test.
  constexpr std::size_t kPartsThatNameASplit = 3;
  std::vector<std::string_view> words;
  std::string_view rest = trimmed(name, "/");
  for (std::size_t parts = 0; parts < kPartsThatNameASplit && !rest.empty(); ++parts) {
    const std::string_view word = split_word_in(base_name(rest));
    if (split_of_word(word) == Split::training) break;
    if (!word.empty()) words.push_back(word);
    rest = folder_of(rest);
  }
  return words;
}

// Gives the lower-case `word` the case of `model`: lower, capitalised or upper.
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

// `name`, with "train" for its held-out words. The likeliest come first.
Names renamed_for_training(const std::string& name) {
  Names names;
  for (const char* const training : {"train", "training", "data"}) {
    std::string sibling = name;
    // One more word each time, for "test/test.csv".
    for (const std::string_view word : held_out_words(name)) {
      const std::size_t at = word.data() - name.data();
      // Only UCI's "adult.test" has an "adult.data".
      if (training[0] == 'd' && extension_of(name) != word) break;
      sibling.replace(at, word.size() - (lower_case(word).ends_with("set") ? 3 : 0),
                      in_case_of(word, training));
      const std::string wide = with_any_numbers(sibling);
      // "val-000.tar" is a shard, while "val_2.csv" may be a fold.
      const bool is_shard = base_name(name).find("-0") != std::string_view::npos ||
                            base_name(name).find("_0") != std::string_view::npos;
      if (is_shard) names.push_back(wide);
      names.push_back(sibling);
      if (!is_shard && wide != sibling) names.push_back(wide);
    }
  }
  return names;
}

// The entries of `folder` that are named for training, preferring the same kind as `part`. Shards
// are joined in braces. Empty unless the entries make exactly one dataset.
std::string training_entries_in(const std::string& folder, std::string_view part, bool is_folder,
                                const Store& store) try {
  std::map<bool, std::map<std::string, Names>> by_likeness;
  const auto listed = store.list(std::array{folder});
  for (const Store::Entry& entry : listed.front()) {
    const bool is_data = entry.is_folder || !is_named_like_document(entry.name);
    if (!is_data || split_of(entry.name) != Split::training) continue;
    const bool is_alike =
        entry.is_folder ? is_folder : extension_of(entry.name) == extension_of(part);
    by_likeness[is_alike][with_any_numbers(entry.name)].push_back(entry.name);
  }
  if (by_likeness.empty() || by_likeness.rbegin()->second.size() > 1) return "";
  Names& names = by_likeness.rbegin()->second.begin()->second;
  std::ranges::sort(names);
  return names.size() == 1 ? names[0] : fmt::format("{{{}}}", fmt::join(names, ","));
} catch (const DataError&) {
  return "";  // Not every store can list.
}

// For "TRAIN" beside "val", or "train_v2.csv" beside "val.tsv".
Names listed_for_training(const std::string& name, const Store& store) {
  Names names;
  for (const std::string_view word : held_out_words(name)) {
    const std::size_t start = name.rfind('/', word.data() - name.data()) + 1;
    const std::size_t end = std::min(name.find('/', start), name.size());
    const std::optional<Store::Entry> own = store.find(std::array{name.substr(0, end)}).front();
    const std::string folder = name.substr(0, start);
    const std::string found = training_entries_in(
        folder, std::string_view(name).substr(start, end - start), own && own->is_folder, store);
    if (found.empty()) continue;
    names.push_back(folder + found + name.substr(end));
    // As for "val/labels.txt" beside class folders in "train".
    if (is_named_like_text(name)) names.push_back(folder + found);
  }
  return names;
}

std::optional<TrainingSplit> look_for(const std::string& name,
                                      const std::shared_ptr<const Store>& store, Notes& notes) try {
  TrainingSplit found{name, {}, {}};
  const std::optional<Store::Entry> entry = store->find(std::array{name}).front();
  if (!entry) find_files(name, store, notes);
  if (!entry || !entry->is_folder) return found;
  const auto listed = store->list(std::array{name});
  for (const Store::Entry& each : listed.front()) {
    if (each.is_folder && !each.name.starts_with('.') && each.name != "__MACOSX")
      found.folders.push_back(each.name);
  }
  std::ranges::sort(found.folders);
  return found;
} catch (const DataError&) {
  return std::nullopt;
}

}  // namespace

std::optional<TrainingSplit> find_training_split(const std::string& name,
                                                 const std::shared_ptr<const Store>& store,
                                                 Notes& notes) {
  for (const bool lists : {false, true}) {
    for (const std::string& candidate :
         lists ? listed_for_training(name, *store) : renamed_for_training(name)) {
      if (std::optional<TrainingSplit> found = look_for(candidate, store, notes)) return found;
    }
  }
  return std::nullopt;
}

}  // namespace forebay
