#pragma once

#include "formats/format.hpp"
#include "formats/schema/named_fields.hpp"

namespace forebay::tfrecord {

// The index that DALI's tfrecord2idx and the Python package tfrecord write: a line for each record,
// with its offset and its size.
class DaliIndex {
 public:
  // It has no records unless they lie end to end, and fill `shard`.
  DaliIndex(const FileSet& indexes, std::size_t file, Extent shard);

  [[nodiscard]] std::span<const Extent> records() const { return records_.items(); }

  // Reads about a sixteenth of the records, from all over the file. Returns true if those lie as
  // listed, and are Examples that all have the same fields; `fields` then stand for all records.
  // Throws DataError.
  [[nodiscard]] bool sample_fields(Scan& scan, MessageSchemaBuilder& fields) const;

 private:
  ScratchArray<Extent> records_;
};

}  // namespace forebay::tfrecord
