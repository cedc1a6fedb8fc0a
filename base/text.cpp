#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <utility>

#include "base/url.hpp"

namespace forebay {
namespace {

// The letters to insert, remove or replace, or the pairs to swap, to make one of the other.
std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> earlier;
  std::vector<std::size_t> last(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    std::vector<std::size_t> row{i};
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row.push_back(
          std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)}));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], earlier[j - 2] + 1);
    }
    earlier = std::exchange(last, std::move(row));
  }
  return last.back();
}

std::string without_any_secrets(std::string_view text) {
  // A whole URL may have blanks in its password.
  return redacted(without_secrets(text));
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string_view trimmed(std::string_view text, std::string_view of) {
  text.remove_prefix(std::min(text.find_first_not_of(of), text.size()));
  return text.substr(0, text.find_last_not_of(of) + 1);
}

void append_utf8(std::string& text, std::uint32_t code) {
  const unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? code : 0xFF80U >> more | code >> 6 * more);
  for (unsigned left = more; left-- > 0;)
    text += static_cast<char>(0x80U | (code >> 6 * left & 0x3FU));
}

std::size_t utf8_character_bytes(std::string_view text) {
  constexpr std::array<std::uint32_t, 5> kLeastBySize{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const std::size_t size = std::countl_one(lead);
  if (size < 2 || size > 4 || size > text.size()) return 0;
  std::uint32_t code = lead & (0x7FU >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;
  return code < kLeastBySize[size] || code > 0x10FFFF || is_surrogate ? 0 : size;
}

std::string printable(std::string_view text) {
  const std::string shown = without_any_secrets(text);
  text = shown;
  std::string safe;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text.front());
    const std::string_view letter = text.substr(0, lead < 0x80 ? 1 : utf8_character_bytes(text));
    const bool is_control = lead < ' ' || (letter >= "\x7F" && letter <= "\xC2\x9F");
    safe += letter.empty() || is_control ? "?" : letter;
    text.remove_prefix(std::max<std::size_t>(1, letter.size()));
  }
  return safe;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  // First, or the cut could fall within a password.
  const std::string shown = without_any_secrets(text);
  text = shown;
  std::size_t end = std::min(kLongest, text.size());
  // Not within a character of UTF-8.
  while (end > 0 && end < text.size() && (text[end] & 0xC0) == 0x80) --end;
  return fmt::format("'{}{}'", printable(text.substr(0, end)), end < text.size() ? "..." : "");
}

std::string did_you_mean(std::string_view word, std::span<const std::string> known,
                         std::string_view prefix) {
  std::string typed = lower_case(word.substr(0, 64));
  std::ranges::replace(typed, '_', '-');
  const std::string* best = nullptr;
  std::size_t fewest = 0;
  for (const std::string& name : known) {
    const std::size_t edits = edits_between(typed, lower_case(name));
    const bool is_near = edits <= std::max<std::size_t>(1, typed.size() / 3) ||
                         (typed.size() >= 3 && name.find(typed) != std::string::npos) ||
                         (name.size() >= 4 && typed.find(name) != std::string::npos);
    if (!is_near || (best != nullptr && edits >= fewest)) continue;
    best = &name;
    fewest = edits;
  }
  return best == nullptr ? "" : fmt::format("did you mean {}{}?", prefix, printable(*best));
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=+@";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos)
    return std::string(text);
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + "'";
}

}  // namespace forebay
