#pragma once

#include "formats/csv/dialect.hpp"
#include "formats/csv/schema.hpp"
#include "formats/scan.hpp"
#include "io/file_set.hpp"

namespace forebay::csv {

// A row, with its terminator, must fit.
inline constexpr std::uint64_t kLongestRowBytes = SequentialReader::kLongestPeekBytes;

// Tells `scan` of each row of each file, and checks its shape, its encoding and its label; the
// other values are left to the decoder. Settles the schema's label type and classes. Returns
// the lines above the table, in the first file that has rows. Throws DataError.
std::size_t scan_table(const FileSet& files, const Stated& stated, const Dialect& dialect,
                       Schema& schema, Scan& scan);

}  // namespace forebay::csv
