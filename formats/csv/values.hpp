#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "formats/csv/rows.hpp"

// What a cell means. All of it is thread-safe, and independent of the locale.
namespace forebay::csv {

struct Decimal {
  char mark = '.';
  // The mark was stated, or the sample proves it. Only then may the other mark group digits.
  bool is_certain = false;
};

// Room for a cell's text, which is used again for the next cell.
struct CellBuffers {
  std::string unescaped;
  std::string converted;
};

// The cell's text in UTF-8: quotes undoubled, line breaks as LF, and outer spaces trimmed. nullopt
// if it is invalid in `encoding`, except that the scan checks UTF-8. The result points into the
// cell or into `buffers`.
std::optional<std::string_view> text_of(Cell cell, std::string_view encoding, CellBuffers& buffers);

// The same, with question marks for invalid bytes.
std::string legible_text_of(Cell cell, std::string_view encoding);

// The rest take such text.

inline bool is_missing(std::string_view text) {
  if (text.size() > 4) return false;
  return text.empty() || text == "NA" || text == "N/A" || text == "n/a" || text == "NaN" ||
         text == "nan" || text == "NULL" || text == "null" || text == "\\N" || text == "#N/A" ||
         text == "<NA>";
}

// Also accepts words that could name a category, such as "None" or "?".
bool is_missing_number(std::string_view text);

// pandas writes the category 12 as "12.0" as soon as its column has a missing value.
inline std::string_view without_point_zero(std::string_view text, Decimal decimal) {
  if (text.size() < 3 || text[text.size() - 2] != decimal.mark || text.back() != '0') return text;
  const std::string_view whole = text.substr(0, text.size() - 2);
  return integer_in<std::int64_t>(whole) ? whole : text;
}

// Users' trained embeddings depend on these values. A float64 holds each exactly.
inline std::int64_t category_id(std::string_view text) {
  if (is_missing(text)) return 0;
  return std::max<std::int64_t>(1, static_cast<std::int64_t>(checksum(text) % (1ULL << 53)));
}

// The fast path for most numbers in a click log: up to seven digits, which a float32 holds exactly.
inline std::optional<std::int32_t> parse_count(std::string_view text) {
  if (text.empty() || text.size() > 7) return std::nullopt;
  std::int32_t count = 0;
  for (const char digit : text) {
    if (digit < '0' || digit > '9') return std::nullopt;
    count = 10 * count + (digit - '0');
  }
  return count;
}

// Never NaN; infinite only if it is spelled so. Its digits may be grouped in threes.
std::optional<double> parse_number(std::string_view text, Decimal decimal);

// The exact value, if the text is a whole number that fits an int64. "12.0" is whole.
std::optional<std::int64_t> parse_whole(std::string_view text, Decimal decimal);

bool fits_float32(double number);

}  // namespace forebay::csv
