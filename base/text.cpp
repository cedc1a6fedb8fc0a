#include "base/text.hpp"

#include <fmt/core.h>
#include <utf8cpp/utf8.h>

#include <numeric>
#include <utility>

#include "base/url.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

// Edit distance, counting a swap of two neighbours as one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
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
  utf8::unchecked::append(code, std::back_inserter(text));
}

std::string safe_message(std::string_view text) {
  std::string shown = redacted(text);
  for (auto at = shown.begin(); (at = utf8::find_invalid(at, shown.end())) != shown.end();)
    *at = '?';
  std::u32string letters = utf8::utf8to32(shown);
  const auto is_control = [](char32_t code) {
    return code < ' ' || (code >= 0x7F && code <= 0x9F);
  };
  std::ranges::replace_if(letters, is_control, U'?');
  return utf8::utf32to8(letters);
}

std::string printable(std::string_view text) { return safe_message(without_secrets(text)); }

Error::Error(const std::string& message) : runtime_error(safe_message(message)) {}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  // Redact first: a URL that is cut inside its password would no longer be recognised.
  const std::string shown = redacted(without_secrets(text));
  text = shown;
  std::size_t end = std::min(kLongest, text.size());
  // Do not cut inside a UTF-8 character.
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
    const std::size_t edits = edit_distance(typed, lower_case(name));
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
