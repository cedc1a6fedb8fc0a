#include "formats/npy/literal.hpp"

#include <fmt/core.h>

#include <charconv>
#include <utility>

#include "formats/fields/decoder.hpp"

namespace forebay::npy {
namespace {

using Kind = Literal::Kind;

BadRecord malformed(const std::string& how) {
  return {"its header is malformed: " + how, "save the array again"};
}

class Parser {
 public:
  Parser(std::string_view source, bool is_latin_1) : rest_(source), is_latin_1_(is_latin_1) {}

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than kDeepest.
  Literal value(int depth) {
    if (depth > Literal::kDeepest) {
      throw BadRecord(
          fmt::format("its header nests deeper than the limit of {}", Literal::kDeepest),
          "save it with a flatter dtype");
    }
    if (take("True")) return {.kind = Kind::boolean, .number = 1};
    if (take("False")) return {Kind::boolean};
    const char* const close = take("{") ? "}" : take("[") ? "]" : take("(") ? ")" : nullptr;
    if (close == nullptr) return rest_.starts_with('u') || is_quote() ? text() : number();

    Literal whole{*close == '}' ? Kind::dictionary : Kind::sequence};
    while (!take(close)) {
      whole.items.push_back(value(depth + 1));
      if (whole.kind == Kind::dictionary) {
        if (!take(":")) throw unexpected();
        whole.items.push_back(value(depth + 1));
      }
      if (!take(",") && !rest_.starts_with(close)) throw unexpected();
    }
    return whole;
  }

 private:
  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    const bool is_next = rest_.starts_with(token);
    if (is_next) rest_.remove_prefix(token.size());
    return is_next;
  }
  [[nodiscard]] bool is_quote() const { return rest_.starts_with('\'') || rest_.starts_with('"'); }
  [[nodiscard]] BadRecord unexpected() const {
    return malformed("it cannot go on with " + quote(rest_.substr(0, 20)));
  }

  Literal number() {
    Literal number{Kind::number};
    const auto parsed = std::from_chars(rest_.begin(), rest_.end(), number.number);
    if (parsed.ec != std::errc{}) throw unexpected();
    rest_ = {parsed.ptr, rest_.end()};
    take("L");  // Python 2's.
    return number;
  }

  char next() {
    if (rest_.empty()) throw malformed("a string has no end");
    return std::exchange(rest_, rest_.substr(1)).front();
  }

  Literal text() {
    take("u");
    if (!is_quote()) throw unexpected();
    Literal text{Kind::text};
    for (char end = next(), letter = next(); letter != end; letter = next()) {
      if (letter == '\\') {
        append_utf8(text.text, escaped());
      } else {
        is_latin_1_ ? append_utf8(text.text, static_cast<unsigned char>(letter))
                    : text.text.push_back(letter);
      }
    }
    return text;
  }

  std::uint32_t escaped() {
    const char letter = next();
    if (const std::size_t control = std::string_view("nrt").find(letter);
        control != std::string_view::npos)
      return "\n\r\t"[control];
    const std::size_t width = std::string_view("xuU").find(letter);
    if (width == std::string_view::npos) return static_cast<unsigned char>(letter);
    const std::string_view digits = rest_.substr(0, 2U << width);
    std::uint32_t code = 0;
    if (std::from_chars(digits.begin(), digits.end(), code, 16).ptr != digits.end())
      throw unexpected();
    rest_.remove_prefix(digits.size());
    return code;
  }

  std::string_view rest_;
  bool is_latin_1_;
};

}  // namespace

Literal Literal::parse(std::string_view source, bool is_latin_1) {
  return Parser(source, is_latin_1).value(0);
}

const Literal& Literal::as(Kind wanted) const {
  if (kind != wanted) throw malformed("a value is of the wrong kind");
  return *this;
}

const Literal& Literal::at(std::string_view key) const {
  for (std::size_t item = 0; item < as(Kind::dictionary).items.size(); item += 2) {
    if (items[item].text == key) return items[item + 1];
  }
  throw malformed("it has no " + quote(key));
}

}  // namespace forebay::npy
