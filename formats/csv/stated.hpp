#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace forebay::csv {

// The options for a table, checked as far as they can be without reading it. What is empty is to
// be guessed.
struct Stated {
  std::string encoding;
  std::optional<char> delimiter;
  std::optional<char> decimal;
  std::optional<std::uint32_t> skip_lines;
  std::optional<bool> header;
  std::string label;
  std::string continuous;
  std::string categorical;
  std::string ignore;
};

}  // namespace forebay::csv
