#pragma once

#include "formats/csv/dialect.hpp"
#include "formats/csv/schema.hpp"
#include "formats/scan.hpp"
#include "io/file_set.hpp"

namespace forebay::csv {

// A row, with its terminator, must fit.
inline constexpr std::uint64_t kLongestRowBytes = SequentialReader::kLongestPeekBytes;

// What the scan saw besides the rows.
struct Seen {
  std::optional<std::size_t> skipped_lines;  // In the first file that has rows.
  bool has_western_text = false;
};

// Tells `scan` of each row of each file, and checks its shape, its encoding and its label; the
// other values are left to the decoder. Settles the schema's label type and classes. Throws
// DataError.
Seen scan_table(const FileSet& files, const Stated& stated, const Dialect& dialect, Schema& schema,
                Scan& scan);

}  // namespace forebay::csv
