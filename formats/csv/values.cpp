#include "formats/csv/values.hpp"

#include <fast_float/fast_float.h>

#include <array>
#include <cmath>

#include "base/encoding.hpp"

namespace forebay::csv {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

bool take_group_mark(std::string_view& text, Decimal decimal) {
  if (decimal.is_certain && take_prefix(text, decimal.mark == '.' ? "," : ".")) return true;
  return take_prefix(text, "\u00A0") || take_prefix(text, "\u202F") || take_prefix(text, "'");
}

using Spelling = std::array<char, 64>;

// A number as a spreadsheet shows it, without its plus, its typographic minus or its groups of
// digits. Empty if the groups are not of three.
std::string_view respelled(std::string_view text, Decimal decimal, Spelling& spelling) {
  if (text.size() > spelling.size()) return {};
  char* end = spelling.data();
  if (!take_prefix(text, "+") && (take_prefix(text, "-") || take_prefix(text, "\u2212")))
    *end++ = '-';
  const std::string_view lead = take_digits(text);
  if (lead.empty() && text.starts_with('-')) return {};
  end = std::ranges::copy(lead, end).out;
  while (take_group_mark(text, decimal)) {
    const std::string_view group = take_digits(text);
    if (lead.empty() || lead.size() > 3 || lead.front() == '0' || group.size() != 3) return {};
    end = std::ranges::copy(group, end).out;
  }
  return {spelling.data(), std::ranges::copy(text, end).out};
}

std::optional<double> parse_plain(std::string_view text, char mark) {
  if (text.empty()) return std::nullopt;
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = fast_float::from_chars_advanced(
      text.data(), end, number, fast_float::parse_options(fast_float::general, mark));
  if (error != std::errc() || stop != end || std::isnan(number)) return std::nullopt;
  if (std::isinf(number) && is_digit(text.back())) return std::nullopt;
  return number;
}

std::string_view unescaped(std::string_view text, std::string& buffer) {
  buffer.clear();
  for (std::size_t at = 0; at < text.size();) {
    if (is_line_break(text[at])) {
      buffer += '\n';
      at = past_terminator(text, at);
    } else {
      buffer += text[at];
      at += text[at] == '"' ? 2 : 1;
    }
  }
  return buffer;
}

}  // namespace

std::optional<std::string_view> text_of(Cell cell, std::string_view encoding,
                                        CellBuffers& buffers) {
  std::string_view text = trimmed(cell.text);
  if (cell.is_escaped) text = unescaped(text, buffers.unescaped);
  return encoding == kUtf8 ? text : to_utf8(text, encoding, buffers.converted);
}

std::string legible_text_of(Cell cell, std::string_view encoding) {
  CellBuffers buffers;
  const std::optional<std::string_view> text = text_of(cell, encoding, buffers);
  return text ? std::string(*text) : printable(trimmed(cell.text));
}

bool is_missing_number(std::string_view text) {
  if (text.size() > 4) return false;
  const std::string lower = lower_case(text);
  return is_missing(text) || is_missing(lower) || lower == "na" || lower == "none" ||
         lower == "-nan" || text == "?" || text == "-" || text == ".";
}

std::optional<double> parse_number(std::string_view text, Decimal decimal) {
  if (const std::optional<double> number = parse_plain(text, decimal.mark)) return number;
  Spelling spelling;
  return parse_plain(respelled(text, decimal, spelling), decimal.mark);
}

std::optional<std::int64_t> parse_whole(std::string_view text, Decimal decimal) {
  if (const auto whole = integer_in<std::int64_t>(text)) return whole;
  // From 2^53 on, a double may have been rounded.
  const std::optional<double> number = parse_number(text, decimal);
  if (!number || std::abs(*number) >= 0x1p53 || std::trunc(*number) != *number) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

bool fits_float32(double number) {
  // What is nearer to the largest float32 than to 2^128 rounds to it, as its printed form must.
  return std::abs(number) < 0x1.ffffffp127 || std::isinf(number);
}

}  // namespace forebay::csv
