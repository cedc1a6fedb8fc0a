#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

// Takes apart the text of headers, settings and replies.

#include "base/text.hpp"

namespace forebay::remote {

inline std::string_view trimmed(std::string_view text, std::string_view of = " \t\r\n") {
  text.remove_prefix(std::min(text.find_first_not_of(of), text.size()));
  return text.substr(0, text.find_last_not_of(of) + 1);
}

inline std::optional<std::uint64_t> whole_number(std::string_view text, int base = 10) {
  std::uint64_t number = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), number, base);
  if (parsed.ec != std::errc{} || parsed.ptr != text.end()) return std::nullopt;
  return number;
}

// The first of these environment variables that is not blank.
inline std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* const value = std::getenv(name);
    if (value != nullptr && !trimmed(value).empty()) return std::string(trimmed(value));
  }
  return "";
}

// Without its quotes or its mark of weakness, which vary with who tells it.
inline std::string_view bare_etag(std::string_view etag) {
  return trimmed(etag.substr(etag.starts_with("W/") ? 2 : 0), "\"");
}

// Removes `xml` up to the end of the first element of this name, and returns what that holds.
// Enough for S3, whose elements of interest have no attributes and do not nest in themselves.
inline std::optional<std::string_view> take_element(std::string_view& xml, std::string_view name) {
  const std::string tag = std::string(name) + '>';
  const std::size_t start = xml.find('<' + tag);
  const std::size_t end = xml.find("</" + tag, start);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view content = xml.substr(0, end).substr(start + 1 + tag.size());
  xml.remove_prefix(end + 2 + tag.size());
  return content;
}

// What "&name;" stands for, in UTF-8; nothing if it is unknown.
inline std::string xml_entity(std::string_view name) {
  if (name == "amp") return "&";
  if (name == "lt") return "<";
  if (name == "gt") return ">";
  if (name == "quot") return "\"";
  if (name == "apos") return "'";
  if (!name.starts_with('#')) return "";
  const auto point =
      name.starts_with("#x") ? whole_number(name.substr(2), 16) : whole_number(name.substr(1));
  if (!point || *point > 0x10FFFF) return "";
  if (*point < 0x80) return {static_cast<char>(*point)};
  std::string letter;
  std::uint64_t rest = *point;
  // Each byte that follows the first takes a bit of room from it.
  for (; rest >= (0x40U >> letter.size()); rest >>= 6U)
    letter.insert(0, 1, static_cast<char>(0x80 | (rest & 0x3F)));
  return static_cast<char>((0xFF80U >> letter.size()) | rest) + letter;
}

// The text of the first element of this name; empty if there is none.
inline std::string element_text(std::string_view xml, std::string_view name) {
  std::string_view rest = take_element(xml, name).value_or("");
  std::string text(take_until(rest, '&'));
  while (!rest.empty()) {
    text += xml_entity(take_until(rest, ';'));
    text += take_until(rest, '&');
  }
  return text;
}

}  // namespace forebay::remote
