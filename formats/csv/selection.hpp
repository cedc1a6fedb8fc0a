#pragma once

#include <fmt/core.h>

#include <span>

#include "forebay/error.hpp"
#include "formats/csv/schema.hpp"

namespace forebay::csv {

// Finds the columns that one option names. The methods throw OptionError. The constructor's
// arguments must outlive the object.
class Selection {
 public:
  Selection(std::string_view option, std::span<const Column> columns, std::string_view dataset)
      : option_(option), columns_(columns), dataset_(dataset) {}

  // A name, or a number from 1.
  [[nodiscard]] std::size_t one(std::string_view word) const {
    if (const std::optional<std::size_t> column = find(word)) return *column;
    fail_to_find(word);
  }

  // A comma-separated list of names, numbers, and ranges such as "2-14", "C1-C26" and "15-".
  [[nodiscard]] std::vector<std::size_t> many(std::string_view list) const {
    std::vector<std::size_t> chosen;
    if (list.empty()) return chosen;
    split_row(list, ',', Quotes::literal, [&](std::size_t /*index*/, Cell item) {
      const auto [first, last] = range(trimmed(item.text));
      for (std::size_t column = first; column <= last; ++column) chosen.push_back(column);
    });
    return chosen;
  }

 private:
  [[nodiscard]] std::optional<std::size_t> find(std::string_view word) const {
    if (word.empty()) return std::nullopt;
    for (const bool is_exact : {true, false}) {
      const auto matches = [&](const Column& column) {
        return is_exact ? column.name == word : lower_case(column.name) == lower_case(word);
      };
      const auto found = std::ranges::find_if(columns_, matches);
      if (found == columns_.end()) continue;
      if (std::none_of(found + 1, columns_.end(), matches)) return found - columns_.begin();
      throw OptionError(fmt::format("{}: {} has several columns named {}; give a number, from 1",
                                    option_, dataset_, quote(word)));
    }
    const std::size_t number = parse_count(word).value_or(0);
    return number >= 1 && number <= columns_.size() ? std::optional(number - 1) : std::nullopt;
  }

  [[nodiscard]] std::pair<std::size_t, std::size_t> range(std::string_view word) const {
    if (const std::optional<std::size_t> column = find(word)) return {*column, *column};
    // Names may have dashes of their own.
    for (std::size_t at = word.find('-'); at != std::string_view::npos;
         at = word.find('-', at + 1)) {
      const std::optional<std::size_t> first = find(word.substr(0, at));
      const std::optional<std::size_t> last =
          at + 1 == word.size() ? columns_.size() - 1 : find(word.substr(at + 1));
      if (!first || !last) continue;
      if (*first <= *last) return {*first, *last};
      throw OptionError(fmt::format("{}: the range {} runs backwards; give its first column first",
                                    option_, quote(word)));
    }
    fail_to_find(word);
  }

  [[noreturn]] void fail_to_find(std::string_view word) const {
    constexpr std::size_t kMostShown = 50;
    std::string names;
    for (const Column& column : columns_.first(std::min(columns_.size(), kMostShown))) {
      if (!column.name.empty()) names += (names.empty() ? "" : ", ") + quote(column.name);
    }
    throw OptionError(
        fmt::format("{}: {} has no column {}; its columns are numbered 1 to {}, and {}{}", option_,
                    dataset_, quote(word), columns_.size(),
                    names.empty() ? "have no names (see `header`)" : "named " + names,
                    !names.empty() && columns_.size() > kMostShown ? " and so on" : ""));
  }

  std::string_view option_;
  std::span<const Column> columns_;
  std::string_view dataset_;
};

}  // namespace forebay::csv
