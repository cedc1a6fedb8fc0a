#pragma once

#include <optional>

#include "formats/scan.hpp"
#include "io/file_set.hpp"

// MXNet's .idx files. They have no sizes, so a scan is needed anyway, and they are only checked:
// one that disagrees is the sign of a dataset that is not what its user thinks.
namespace forebay {

// Checks one .idx against its .rec. A mismatch goes to Scan::reject(), but skips no record.
class IdxCheck {
 public:
  IdxCheck(const FileSet& idx_files, std::size_t file, std::string rec_path, Scan& scan);

  // Call with each record's offset in the file, in order.
  void add_record(std::uint64_t offset);
  void finish(std::uint64_t rec_bytes);

 private:
  static constexpr std::string_view kRemove =
      "it is stale or belongs to another file: remove it, as Forebay needs none";

  struct Entry {
    std::uint64_t offset;
    std::uint64_t line;
  };
  void disagree(std::uint64_t line, const std::string& cause, std::string_view remedy = kRemove);

  Scan* scan_;  // Null once a mismatch has been reported.
  std::string idx_path_;
  std::string rec_path_;
  ScratchArray<Entry> entries_;
  std::size_t matched_ = 0;
  std::uint64_t unlisted_ = 0;
};

// The .idx beside each of `recs`, or an empty file where there is none. nullopt if none has one.
// Throws DataError.
std::optional<FileSet> find_idx_files(const FileSet& recs);

}  // namespace forebay
