#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/text.hpp"

// What a column's name suggests.
namespace forebay::csv {

// In lower case: "movieId", "movie_id" and "Movie ID" all have "movie" and "id".
inline std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  char before = ' ';
  const auto is_gap = [](char letter) {
    return letter == ' ' || letter == '_' || letter == '-' || letter == '.' || letter == ':';
  };
  for (const char letter : name) {
    const bool is_hump = before >= 'a' && before <= 'z' && letter >= 'A' && letter <= 'Z';
    if (!is_gap(letter) && (is_gap(before) || is_hump)) words.emplace_back();
    if (!is_gap(letter)) words.back() += letter;
    before = letter;
  }
  for (std::string& word : words) word = lower_case(word);
  return words;
}

// The likeliest first.
inline constexpr auto kLabelNames = std::to_array<std::string_view>(
    {"label", "labels", "target", "click", "clicked", "is_click", "class", "rating", "y"});

inline bool is_label_name(std::string_view name) {
  return std::ranges::count(kLabelNames, lower_case(name)) > 0;
}

inline bool is_id_name(std::string_view name) {
  constexpr auto kOwners = std::to_array<std::string_view>(
      {"",         "u",      "i",     "ad",    "artist", "book",    "category",
       "customer", "device", "item",  "movie", "order",  "product", "session",
       "shop",     "song",   "store", "tag",   "track",  "user",    "video"});
  // "userid", but not "paid".
  const auto is_id = [&](std::string_view word) {
    return word.ends_with("id") && std::ranges::count(kOwners, word.substr(0, word.size() - 2)) > 0;
  };
  const std::vector<std::string> words = words_of(name);
  if (words.size() == 1 && (words[0] == "user" || words[0] == "item")) return true;
  return !words.empty() && (is_id(words.back()) || words.front() == "id");
}

inline bool is_time_name(std::string_view name) {
  return std::ranges::any_of(words_of(name), [](std::string_view word) {
    return word == "ts" || word == "date" || word == "timestamp" || word.ends_with("time");
  });
}

}  // namespace forebay::csv
