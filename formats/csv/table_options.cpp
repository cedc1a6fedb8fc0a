#include "formats/csv/table_options.hpp"

#include <fmt/core.h>

#include "base/encoding.hpp"
#include "base/options/table.hpp"
#include "formats/csv/rows.hpp"

namespace forebay::csv {
namespace {

std::optional<char> checked_delimiter(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const std::string name = lower_case(text);
  if (name == "tab" || name == "\\t") return '\t';
  if (name == "space") return ' ';
  const bool is_alphanumeric =
      (name[0] >= '0' && name[0] <= '9') || (name[0] >= 'a' && name[0] <= 'z');
  if (text.size() == 1 && is_ascii(text) && !is_alphanumeric && text != "\"" &&
      !is_line_break(text[0]))
    return text[0];
  throw OptionError(
      fmt::format("delimiter: {} cannot be one; give tab, space, or one ASCII "
                  "character that is no letter, digit, quote or line break",
                  quote(text)));
}

std::optional<char> checked_decimal(const std::string& text) {
  if (text.empty()) return std::nullopt;
  if (text == "." || text == "point") return '.';
  if (text == "," || text == "comma") return ',';
  throw OptionError(fmt::format("decimal: {} is no decimal mark; give '.' or ','", quote(text)));
}

}  // namespace

TableOptions::TableOptions(const Options& options)
    : encoding(checked_encoding(options.encoding)),
      delimiter(checked_delimiter(options.delimiter)),
      decimal(checked_decimal(options.decimal)),
      skip_lines(options.skip_lines),
      header(options.header),
      label(options.label),
      continuous(options.continuous),
      categorical(options.categorical),
      ignore(options.ignore),
      is_version_1(reads_as_version_1(options)) {}

}  // namespace forebay::csv
