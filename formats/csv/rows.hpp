#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// The grammar of a row. Guessing, scanning and decoding all go by this one.
namespace forebay::csv {

struct Cell {
  std::string_view text;    // Within its quotes, if it has any.
  bool is_escaped = false;  // It holds doubled quotes, or line breaks.
};

// Even special quotes are literal in a cell that does not start with one.
enum class Quotes { special, literal };

struct Row {
  enum class Flaw { none, open_quote, text_after_quote };

  std::string_view text;  // Without its terminator; or as far as its flaw.
  std::size_t cells = 0;  // Before its flaw.
  bool has_line_breaks = false;
  Flaw flaw = Flaw::none;
};

constexpr bool is_space(char letter) { return letter == ' ' || letter == '\t'; }
constexpr bool is_line_break(char letter) { return letter == '\n' || letter == '\r'; }

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

constexpr std::string_view first_line(std::string_view text) {
  return {text.begin(), std::ranges::find_if(text, is_line_break)};
}

// Where the text goes on after the LF, CRLF, CR or end that is at `at`.
constexpr std::size_t past_terminator(std::string_view text, std::size_t at) {
  if (at == text.size()) return at;
  return at + (text[at] == '\r' && at + 1 < text.size() && text[at + 1] == '\n' ? 2 : 1);
}

constexpr std::string_view after_first_line(std::string_view text) {
  return text.substr(past_terminator(text, first_line(text).size()));
}

constexpr std::size_t count_line_breaks(std::string_view text) {
  std::size_t breaks = 0;
  for (; first_line(text).size() < text.size(); text = after_first_line(text)) ++breaks;
  return breaks;
}

// Finds the delimiters, quotes and line breaks of a text in turn. It compares a block at a time, so
// that a cell costs a few instructions whatever its length.
class SeparatorFinder {
 public:
  SeparatorFinder(std::string_view text, char delimiter, Quotes quotes)
      : text_(text),
        delimiter_(delimiter),
        quote_(quotes == Quotes::special ? '"' : delimiter),
        bits_(bits_of_block()) {}

  // The next separator's offset, or the size of the text if there is none.
  [[gnu::always_inline]] std::size_t next() {
    while (bits_ == 0) {
      if (block_ + kBlockBytes >= text_.size()) return text_.size();
      block_ += kBlockBytes;
      bits_ = bits_of_block();
    }
    const std::size_t at = block_ + std::countr_zero(bits_);
    bits_ &= bits_ - 1;
    return at;
  }

 private:
  static constexpr std::size_t kBlockBytes = 64;

  [[nodiscard]] std::uint64_t bits_of_block() const {
    const char* const block = text_.data() + block_;
    const std::size_t size = std::min(kBlockBytes, text_.size() - block_);
    std::uint64_t bits = 0;
    std::size_t at = 0;
#ifdef __SSE2__
    for (; at + 16 <= size; at += 16) bits |= bits_of_16(block + at) << at;
    // The rest, by a load that ends where the text does.
    if (at < size && text_.size() >= 16)
      return bits | bits_of_16(block + size - 16) >> (at + 16 - size) << at;
#endif
    for (; at < size; ++at) {
      const bool is_mark =
          block[at] == delimiter_ || block[at] == quote_ || is_line_break(block[at]);
      bits |= static_cast<std::uint64_t>(is_mark) << at;
    }
    return bits;
  }

#ifdef __SSE2__
  [[nodiscard]] std::uint64_t bits_of_16(const char* from) const {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
    const auto are = [&](char letter) { return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(letter)); };
    return static_cast<std::uint32_t>(_mm_movemask_epi8(_mm_or_si128(
        _mm_or_si128(are(delimiter_), are(quote_)), _mm_or_si128(are('\n'), are('\r')))));
  }
#endif

  std::string_view text_;
  char delimiter_;
  char quote_;
  std::size_t block_ = 0;
  std::uint64_t bits_;  // A bit for each separator that is left in the block.
};

// Reads on from the quote at `open`, and returns where the cell ends, or where the row's flaw is.
inline std::size_t read_quoted(std::string_view text, std::size_t open, SeparatorFinder& separators,
                               Cell& cell, Row& row) {
  for (std::size_t at = separators.next(); at < text.size(); at = separators.next()) {
    if (text[at] != '"') {
      if (is_line_break(text[at])) cell.is_escaped = row.has_line_breaks = true;
      continue;
    }
    const std::size_t next = separators.next();
    const bool is_quote = next < text.size() && text[next] == '"';
    if (is_quote && next == at + 1) {
      cell.is_escaped = true;
      continue;
    }
    if (is_quote || !trimmed({text.data() + at + 1, next - at - 1}).empty()) {
      row.flaw = Row::Flaw::text_after_quote;
      return at;
    }
    cell.text = {text.data() + open + 1, at - open - 1};
    return next;
  }
  row.flaw = Row::Flaw::open_quote;
  return text.size();
}

// Calls visit(column, cell) for each cell of the first row of `text`. Reads nothing outside it.
template <class Visit>
Row split_row(std::string_view text, char delimiter, Quotes quotes, Visit visit) {
  SeparatorFinder separators(text, delimiter, quotes);
  const auto is_at = [&](std::size_t at, char mark) {
    return at < text.size() && text[at] == mark;
  };
  Row row;
  std::size_t end = 0;
  for (std::size_t start = 0;; start = end + 1) {
    end = separators.next();
    Cell cell{{text.data() + start, end - start}};
    if (is_at(end, '"') && trimmed(cell.text).empty()) {
      end = read_quoted(text, end, separators, cell, row);
      if (row.flaw != Row::Flaw::none) break;
    }
    while (is_at(end, '"')) {
      end = separators.next();
      cell.text = {text.data() + start, end - start};
    }
    visit(row.cells++, cell);
    if (!is_at(end, delimiter)) break;
  }
  row.text = {text.data(), end};
  return row;
}

// TSV is often written with no quoting, so a line that makes no sense with quotes is read without.
constexpr bool may_have_literal_quotes(char delimiter) { return delimiter == '\t'; }

}  // namespace forebay::csv
