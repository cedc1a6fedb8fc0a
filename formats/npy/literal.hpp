#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace forebay::npy {

// As much of a Python literal as NumPy's headers use.
struct Literal {
  static constexpr int kDeepest = 32;
  enum class Kind { text, number, truth, sequence, dictionary };

  // Throws BadRecord. Its strings come out as UTF-8.
  static Literal parse(std::string_view source, bool is_latin_1);

  // These throw BadRecord unless it is of that kind, and has that key.
  [[nodiscard]] const Literal& as(Kind wanted) const;
  [[nodiscard]] const Literal& at(std::string_view key) const;

  Kind kind;
  std::string text{};
  std::uint64_t number = 0;      // Or the truth.
  std::vector<Literal> items{};  // Of a dictionary, keys and values by turns.
};

}  // namespace forebay::npy
