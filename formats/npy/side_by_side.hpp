#pragma once

#include <memory>
#include <vector>

#include "formats/index/producer.hpp"

namespace forebay {

// Rows of one size that lie in a source, in one stretch or several.
struct RowTable {
  struct Stretch {
    std::uint64_t first_row;
    Extent extent;  // Of whole rows. Those between two stretches are missing.
  };

  std::uint64_t row_bytes;
  std::vector<Stretch> stretches;  // By row.
};

// Tables whose rows of each number are joined into one record, so that a record is one extent
// however many files it comes from. Missing rows are undefined.
struct SideBySide {
  // The joined rows, end to end, for readers of single records.
  std::unique_ptr<Source> source;
  // The same bytes, for blocks. It refers to `source`.
  std::unique_ptr<Producer> producer;
};

// Each reader of the result's source has a buffer of about `buffer_bytes`.
SideBySide side_by_side(std::shared_ptr<const Source> source, std::vector<RowTable> tables,
                        std::uint64_t rows, std::uint64_t buffer_bytes);

}  // namespace forebay
