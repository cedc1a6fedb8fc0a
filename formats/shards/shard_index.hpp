#pragma once

#include "formats/format.hpp"

// The index of one file of a dataset. docs/stored-formats.md has the layout.
namespace forebay {

// What the scan of one file found, besides where its records lie. Offsets and record numbers are
// those of the index that it comes with.
struct ShardSummary {
  std::uint64_t key = 0;  // As shard_key().
  std::uint64_t file_start = 0;
  std::uint64_t first_record = 0;
  std::uint64_t records = 0;
  std::uint64_t payload_bytes = 0;
  std::uint64_t skipped = 0;
  bool has_bad = false;
  Scan::FirstBad first_bad{};
  std::string learnt{};  // What its ShardScan saved.

  // Of the file that `taker`, and no other object, has taken since `mark`.
  static ShardSummary since(const Scan::Mark& mark, Scan& scan, std::size_t file, ShardScan& taker);
  void transfer(Archive& archive);
};

struct ShardIndex {
  // Makes an image by scanning only `file`, with a fresh() of `settings`. It is empty if the file
  // has no records, or a bad one that is an error: only a scan in turn can tell of those. Adds what
  // it reads to `bytes_read`. Throws DataError.
  static Mapping scan_alone(const Format& format, const ShardScan& settings, std::size_t file,
                            Scan::Reading reading, const Options& options, Notes& notes,
                            std::atomic<std::uint64_t>& bytes_read);
  // nullopt if the image is damaged, or of another version.
  static std::optional<ShardIndex> open(Mapping image);

  // Whether its records lie within a file of this size.
  [[nodiscard]] bool fits(std::uint64_t file_bytes) const;
  // An image with only its own records, which must be some, and lie in `file` where it has them.
  [[nodiscard]] Mapping alone(const Format& format, std::size_t file, const Options& options) const;
  // Reports its records and its bad ones to `scan`, as those of `file`.
  void replay(std::size_t file, Scan& scan) const;

  ShardSummary summary;
  Index index;      // It may have other files' records too.
  Mapping image{};  // Unless another object keeps the index's.
};

// A hash of all that decides a file's index, but for the file itself and its sidecar.
std::uint64_t shard_settings(const Format& format, const ShardScan& scan, std::size_t file,
                             const Options& options);
// Names the index of this version of a file. 0 if nothing could.
std::uint64_t shard_key(const Format& format, const ShardScan& scan, std::size_t file,
                        const Options& options);

}  // namespace forebay
