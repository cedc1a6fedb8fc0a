#pragma once

#include "formats/csv/dialect.hpp"
#include "formats/csv/schema.hpp"
#include "formats/scan.hpp"
#include "io/file_set.hpp"

namespace forebay::csv {

// A row, with its terminator, must fit.
inline constexpr std::uint64_t kLongestRowBytes = SequentialReader::kLongestPeekBytes;

// Reports each row to `scan`, after checking its shape, encoding and label; the decoder checks the
// other values. Settles the schema's label type and classes. Returns the number of lines above the
// table, in the first file that has rows. Throws DataError.
std::size_t scan_table(const FileSet& files, const TableOptions& stated, const Dialect& dialect,
                       Schema& schema, Scan& scan);

}  // namespace forebay::csv
