#pragma once

#include <memory>
#include <vector>

#include "io/source.hpp"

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

// A source of `rows` rows, end to end, each of which is the rows of that number from all the
// tables, in turn. So a record stays one extent, however many files it comes from. What is missing
// is undefined. Each of its readers has a buffer of about `buffer_bytes`.
std::unique_ptr<Source> side_by_side(std::shared_ptr<const Source> source,
                                     std::vector<RowTable> tables, std::uint64_t rows,
                                     std::uint64_t buffer_bytes);

}  // namespace forebay
