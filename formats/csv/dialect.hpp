#pragma once

#include "formats/csv/sample.hpp"
#include "formats/csv/table_options.hpp"
#include "formats/scan.hpp"

// How a table was saved.
namespace forebay::csv {

inline constexpr std::size_t kMostColumns = 65'536;
inline constexpr std::size_t kSampleRows = 4096;

struct Dialect {
  char delimiter = ',';
  std::size_t columns = 0;
  std::size_t trailing_cells = 0;  // Extra blank cells that a row may end with.
  std::vector<bool> is_numeric;    // By column, roughly; it tells a header from a row.
  std::vector<std::string> names;  // Empty without a header.
};

// The lines above a file's first row. The views point into the text that was searched.
struct Preamble {
  std::string_view text;           // All of it.
  std::size_t skipped_lines = 0;   // Above the header.
  std::string_view title;          // The first skipped line, if skipping it was a guess.
  std::string_view header;         // Empty if there is none.
  std::vector<std::string> names;  // The header's cells, less any blank extra ones.
};

// These take the start of a file, after its BOM.

// Whether there is anything to guess from.
bool has_rows(std::string_view head, const TableOptions& stated);

// `head` has rows. Adds what is in doubt to `findings`. Throws DataError, naming `file`.
Dialect guess_dialect(std::string_view head, const TableOptions& stated, const std::string& file,
                      Findings& findings);

// Any file of the table may have a title and a header of its own.
Preamble find_preamble(std::string_view head, const Dialect& dialect, const TableOptions& stated);

bool are_same_names(const std::vector<std::string>& some, const std::vector<std::string>& others);

}  // namespace forebay::csv
