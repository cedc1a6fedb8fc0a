#pragma once

#include <cmath>
#include <unordered_set>

#include "formats/csv/values.hpp"
#include "formats/fields/label.hpp"

namespace forebay::csv {

// A number with a unit or a symbol, as in "12 kg", "$5.10", "40%" and "(2.25)"; but not "u12",
// "5a", "7.jpg" or a date.
inline bool is_decorated_number(std::string_view text, Decimal decimal) {
  const std::size_t first = text.find_first_of("0123456789");
  if (first == std::string_view::npos) return false;
  const std::size_t end = text.find_last_of("0123456789") + 1;
  const auto is_letter = [](char letter) { return (letter | ' ') >= 'a' && (letter | ' ') <= 'z'; };
  const std::string_view digits = text.substr(first, end - first);
  const bool has_unit = end < text.size() && is_letter(text[end]) && !parse_whole(digits, decimal);
  const bool has_extension = end + 1 < text.size() && text[end] == '.' && is_letter(text[end + 1]);
  if (has_extension || std::ranges::any_of(text.substr(0, first), is_letter)) return false;
  return (end == text.size() || !is_letter(text[end]) || has_unit) && parse_number(digits, decimal);
}

// Statistics of a column's sampled values.
struct ColumnStats {
  static constexpr std::size_t kMostValues = 2049;

  explicit ColumnStats(bool allows) : allows_outliers(allows) {}

  bool allows_outliers;  // In version 1, one odd cell could change a column's type.
  std::size_t numbers = 0;
  std::size_t fractions = 0;  // Numbers that are not whole.
  std::size_t large = 0;      // Numbers too large for a float32 to hold exactly.
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  std::size_t words = 0;
  std::size_t decorated = 0;  // Words that are decorated numbers.
  std::string first_word;
  // Set if every value is hexadecimal digits of this one length.
  std::optional<std::size_t> token_size;
  std::unordered_set<std::string> values;  // The first kMostValues that differ.

  void add(const std::string& text, Decimal decimal) {
    if (is_missing_number(text)) return;
    if (values.size() < kMostValues) values.insert(text);
    const bool is_token = text.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
    if (numbers + words == 0) token_size = text.size();
    if (!is_token || token_size != text.size()) token_size.reset();
    if (const std::optional<double> number = parse_number(text, decimal)) {
      ++numbers;
      fractions += std::trunc(*number) != *number ? 1 : 0;
      large +=
          std::abs(*number) > 0x1p24 && text.find_first_of("eEfF") == std::string::npos ? 1 : 0;
      least = std::min(least, *number);
      most = std::max(most, *number);
      return;
    }
    if (words++ == 0) first_word = text;
    decorated += is_decorated_number(text, decimal) ? 1 : 0;
  }

  // A few words are outliers, which are reported later. Hashes such as 12345678 and 1e500000 are
  // not numbers.
  [[nodiscard]] bool is_numeric() const {
    if (words > (allows_outliers && token_size < 8 ? 1 : 0) && token_size >= 3) return false;
    return words <= std::max<std::size_t>(numbers / 10, numbers > 1 ? 1 : 0);
  }
  [[nodiscard]] bool is_whole() const {
    return fractions == 0 || (allows_outliers && are_outliers(fractions, numbers));
  }
  [[nodiscard]] bool has_long_ids() const {
    return is_whole() && (2 * large > numbers || token_size >= 8);
  }
  // Class numbers start at 0 or 1, leave few gaps, and recur; a few words recur too.
  [[nodiscard]] bool is_like_classes() const {
    const bool recur = values.size() < numbers + words || values.size() <= 3;
    if (!recur || values.size() > 100) return false;
    if (!is_numeric()) return token_size < 4;
    return is_whole() && least >= -1 && least <= 1 && most < 4 * static_cast<double>(values.size());
  }
};

}  // namespace forebay::csv
