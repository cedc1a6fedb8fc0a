#pragma once

#include "formats/csv/dialect.hpp"
#include "formats/csv/label_collector.hpp"
#include "formats/format.hpp"

namespace forebay::csv {

// A row, with its terminator, must fit.
inline constexpr std::uint64_t kLongestRowBytes = PeekReader::kLongestPeekBytes;

// What a table's files so far have shown.
struct TableTally {
  // These two are as for a ShardScan.
  void transfer(Archive& archive) {
    archive(labels, skipped_lines, blank_rows, title_remark, header_remark, has_totals,
            has_rejected_totals);
  }
  [[nodiscard]] bool absorb(const TableTally& next);

  LabelCollector labels;
  std::optional<std::size_t> skipped_lines{};  // Above the table, in the first file that has rows.
  std::uint64_t blank_rows = 0;
  std::string title_remark{};
  std::string header_remark{};
  bool has_totals = false;  // Some row starts like a row of totals.
  bool has_rejected_totals = false;
};

// How a table is read.
struct TableRules {
  // In a labelled table, a blank row has no label and cannot be a sample.
  [[nodiscard]] bool keeps_blank_rows() const {
    return std::ranges::count(schema.columns, Role::label, &Column::role) == 0 &&
           !stated.is_version_1;
  }

  TableOptions stated;
  Dialect dialect;
  Schema schema;
};

// Reports each row of one file to `scan`, after checking its shape, encoding and label; the decoder
// checks the other values. Throws DataError.
void scan_rows(std::size_t file, const TableRules& rules, TableTally& tally, Scan& scan);

}  // namespace forebay::csv
