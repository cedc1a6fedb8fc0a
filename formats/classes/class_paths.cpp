#include "formats/classes/class_paths.hpp"

#include <fmt/core.h>

#include <map>

#include "formats/fields/names.hpp"
#include "formats/fields/splits.hpp"

namespace forebay {
namespace {

// "valid" and "invalid" are common classes.
bool is_held_out_folder(std::string_view name) {
  return is_held_out(split_of_word(name)) && lower_case(name) != "valid";
}

}  // namespace

std::string_view ClassPaths::name_at(std::string_view folder, std::size_t depth) {
  for (; depth > 0; --depth) take_until(folder, '/');
  return take_until(folder, '/');
}

std::vector<std::string> ClassPaths::names_at(std::size_t depth) const {
  std::set<std::string_view> names;
  for (const std::string& folder : folders_) names.insert(name_at(folder, depth));
  if (names.contains("")) return {};
  return {names.begin(), names.end()};
}

std::optional<std::size_t> ClassPaths::first_fork(std::size_t least) const {
  for (std::size_t depth = least;; ++depth) {
    const std::size_t names = names_at(depth).size();
    if (names != 1) return names == 0 ? std::nullopt : std::optional(depth);
  }
}

std::optional<std::size_t> ClassPaths::depth_of(std::span<const std::string> classes) const {
  const std::set<std::string> listed(classes.begin(), classes.end());
  for (std::size_t depth = 0;; ++depth) {
    const std::vector<std::string> names = names_at(depth);
    if (names.empty()) return std::nullopt;
    if (std::ranges::includes(listed, names)) return depth;
  }
}

bool ClassPaths::recur_at(std::size_t depth) const {
  std::map<std::string_view, std::set<std::string_view>> parents;
  for (const std::string& folder : folders_) {
    const std::string_view name = name_at(folder, depth);
    if (!name.empty()) parents[name].emplace(folder.data(), name.data());
  }
  const auto recurs = [](const auto& named) { return named.second.size() > 1; };
  return 2 * static_cast<std::size_t>(std::ranges::count_if(parents, recurs)) >= parents.size();
}

void ClassPaths::check_classes(std::size_t depth, const std::string& dataset,
                               std::string_view advice, Findings& findings) const {
  const std::vector<std::string> names = names_at(depth);
  const auto doubt = [&](const std::string& name, std::string_view seems) {
    findings.doubts.push_back(
        fmt::format("{}: its folder {} would be a class, but is named like {}; {}, or list the "
                    "classes in `classes` if it is one",
                    dataset, quote(name), seems, advice));
  };
  const auto held_out = std::ranges::find_if(names, is_held_out_folder);
  const auto masks = std::ranges::find_if(names, is_named_like_mask);
  if (names.size() > 1 && held_out != names.end()) {
    doubt(*held_out, "a split");
  } else if (masks != names.end() && std::ranges::any_of(names, is_folder_of_images)) {
    doubt(*masks, "the annotations of the images beside it");
  } else if (const auto deeper = first_fork(depth + 1);
             names.size() > 1 && deeper && recur_at(*deeper)) {
    findings.warnings.push_back(fmt::format(
        "{}: the classes are the folders such as {}; if they are those within, such as {}, list "
        "them in `classes`",
        dataset, quote(names.front()), quote(names_at(*deeper).front())));
  }
}

}  // namespace forebay
