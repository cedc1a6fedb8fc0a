#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace forebay {

using Bytes = std::span<const std::byte>;

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::byte*>(text.data()), text.size()};
}

// Changes only ASCII letters, whatever the locale.
std::string lower_case(std::string_view text);

// Strips the characters in `of` from both ends.
std::string_view trimmed(std::string_view text, std::string_view of = " \t\r\n");

// Returns the text before the first `separator`, and advances `text` past the separator.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view front = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(front.size() + 1, text.size()));
  return front;
}

// Splits `list` at line breaks if it has any, otherwise at commas, and trims each item.
inline std::vector<std::string_view> items_of(std::string_view list) {
  const char separator = list.find('\n') == std::string_view::npos ? ',' : '\n';
  std::vector<std::string_view> items;
  while (!list.empty()) items.push_back(trimmed(take_until(list, separator)));
  return items;
}

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// Parses all of `text` as an integer; nullopt if it is not one, or overflows.
template <class Integer>
std::optional<Integer> integer_in(std::string_view text, int base = 10) {
  Integer number = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), number, base);
  if (parsed.ec != std::errc{} || parsed.ptr != text.end()) return std::nullopt;
  return number;
}

void append_utf8(std::string& text, std::uint32_t code);

// Valid UTF-8 that cannot drive a terminal: control characters and stray bytes become question
// marks. URLs lose their secrets. Every error, note and warning passes through here.
std::string safe_message(std::string_view text);
// Likewise for a name, which may be one whole URL with blanks in its password.
std::string printable(std::string_view text);

// For text from a user's file in a message: printable, in quotes, and cut short if it is long.
std::string quote(std::string_view text);

// "did you mean --seed?", for the known name that is nearest to a mistyped word, with `prefix`
// before it; empty if none is near.
std::string did_you_mean(std::string_view word, std::span<const std::string> known,
                         std::string_view prefix = "");

// Quotes `text` as one word of a shell command.
std::string shell_word(std::string_view text);

}  // namespace forebay
