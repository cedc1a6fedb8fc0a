#pragma once

#include "formats/format.hpp"

namespace forebay {

// One of MXNet's .idx files, which has the offsets of the records of a .rec. One that disagrees
// with its .rec is the sign of a dataset that is not what its user thinks. That goes to
// Scan::reject(), but skips no record.
class Idx {
 public:
  Idx(const FileSet& idx_files, std::size_t file, std::string rec_path, Scan& scan);

  // Appends the records of a large `rec` to the scan, if a sample shows that they lie as listed,
  // with none between. The decoder checks the rest. If it `has_images`, InsightFace's index is
  // counted in `left_out`. Returns false if the file has to be scanned.
  [[nodiscard]] bool stand_in_for_scan(Extent rec, bool has_images, std::uint64_t& left_out) const;

  // Otherwise, call this with each record's offset in the file, in order.
  void add_record(std::uint64_t offset);
  // Returns words on the records that it does not list, if there are any.
  [[nodiscard]] std::string finish(std::uint64_t rec_bytes);

 private:
  static constexpr std::string_view kRemove =
      "it is stale or belongs to another file: remove it, as Forebay needs none";

  struct Entry {
    std::uint64_t offset;
    std::uint64_t line;
  };
  [[nodiscard]] Extent record_in(Extent rec, std::size_t entry) const;
  void disagree(std::uint64_t line, const std::string& cause, std::string_view remedy = kRemove);

  Scan* scan_;  // Null once a mismatch has been reported.
  std::string idx_path_;
  std::string rec_path_;
  ScratchArray<Entry> entries_;
  std::size_t matched_ = 0;
  std::uint64_t unlisted_ = 0;
};

// Only a .rec has an .idx: beside any other name, the .idx may be another format's.
inline std::string idx_beside(const std::string& rec) {
  return rec.ends_with(".rec") ? rec.substr(0, rec.size() - 3) + "idx" : "";
}

}  // namespace forebay
