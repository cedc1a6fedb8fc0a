#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace forebay::npy {

// As much of a Python literal as NumPy's headers use.
struct Literal {
  static constexpr int kDeepest = 32;
  enum class Kind { text, number, boolean, sequence, dictionary };

  // Throws BadRecord. Its strings come out as UTF-8.
  static Literal parse(std::string_view source, bool is_latin_1);

  // These throw BadRecord if the kind differs, or the key is missing.
  [[nodiscard]] const Literal& as(Kind wanted) const;
  [[nodiscard]] const Literal& at(std::string_view key) const;

  Kind kind;
  std::string text{};
  std::uint64_t number = 0;      // 0 or 1 for a boolean.
  std::vector<Literal> items{};  // A dictionary alternates keys and values.
};

}  // namespace forebay::npy
