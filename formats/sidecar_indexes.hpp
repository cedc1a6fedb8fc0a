#pragma once

#include <optional>

#include "base/options/table.hpp"
#include "formats/shard_scan.hpp"
#include "io/file_set.hpp"

// Indexes that other tools have left beside a dataset's shards.
namespace forebay {

class SidecarIndexes {
 public:
  // The path that a shard's index would have; empty if it can have none.
  using Naming = std::string (*)(const std::string& shard);

  // Takes the first of `namings` under which the first shard has an index, or else the only one.
  // Shards with no store have none. Throws DataError.
  SidecarIndexes(const FileSet& shards, std::initializer_list<Naming> namings);

  [[nodiscard]] bool has(std::size_t shard) const {
    return files_ && files_->extent(shard).size > 0;
  }
  // By shard, if any has an index.
  [[nodiscard]] const FileSet& files() const { return files_.value(); }
  // `identity` with the versions of the indexes.
  [[nodiscard]] Source::Identity added_to(Source::Identity identity) const;
  [[nodiscard]] ShardScan::Inputs inputs(std::size_t shard) const;

 private:
  std::optional<FileSet> files_;
};

// Whether a sound index may take the place of a shard's scan. A small shard is read in less time
// than a sample of it takes on a hard disk. Stating `format` asks for a scan, and only a scan can
// leave damaged records without an id.
inline bool may_trust_sidecar(Extent shard, const Options& options) {
  return shard.size >= 32 * kMiB && options.format.empty() && options.on_error == OnError::fail &&
         !reads_as_version_1(options);
}

}  // namespace forebay
