#pragma once

#include "forebay/options.hpp"

namespace forebay::csv {

// The options for a table, checked as far as they can be without reading it. What is empty is to
// be guessed.
struct TableOptions {
  // Throws OptionError.
  explicit TableOptions(const Options& options);

  std::string encoding;
  std::optional<char> delimiter;
  std::optional<char> decimal;
  std::optional<std::uint32_t> skip_lines;
  std::optional<bool> header;
  std::string label;
  std::string continuous;
  std::string categorical;
  std::string ignore;
  bool is_version_1;  // As reads_as_version_1() says.
};

}  // namespace forebay::csv
