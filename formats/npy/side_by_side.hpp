#pragma once

#include <memory>
#include <vector>

#include "formats/index/producer.hpp"
#include "io/derived_source.hpp"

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

// Joins row N of every table into record N, so that a record is one extent however many files it
// comes from. The Source has those records end to end, for readers of single records. The Producer
// makes blocks of the same bytes. Missing rows are undefined.
class SideBySide : public DerivedSource, public Producer {
 public:
  SideBySide(const std::shared_ptr<const Source>& source, std::uint64_t size_bytes)
      : DerivedSource(source, size_bytes), Producer(*source) {}
};

// Each reader of the result has a buffer of about `buffer_bytes`.
std::unique_ptr<SideBySide> side_by_side(const std::shared_ptr<const Source>& source,
                                         std::vector<RowTable> tables, std::uint64_t rows,
                                         std::uint64_t buffer_bytes);

}  // namespace forebay
