#pragma once

#include "formats/shards/shard_workers.hpp"

namespace forebay {

// Indexes of single files that save scanning them. Thread-safe.
class ShardLibrary {
 public:
  virtual ~ShardLibrary() = default;

  // `key` is the file's shard_key(). Whether find() is likely to succeed; this must be quick.
  [[nodiscard]] virtual bool expects(std::uint64_t key) const = 0;
  // It may have `workers` scan the file.
  [[nodiscard]] virtual std::optional<ShardIndex> find(std::uint64_t key, std::size_t file,
                                                       ShardWorkers& workers) const = 0;
};

struct ScanAids {
  std::vector<const ShardLibrary*> libraries{};  // The first that expects a file is asked for it.
  double kept_share = 0;                         // As for ShardWorkers.
};

// Has `scan` take all of its dataset, which is then ready to be sealed. For a dataset of several
// shards, returns the summaries that a later scan can use. Throws DataError.
std::vector<ShardSummary> run_scan(Scan& scan, const ScanAids& aids = {});

}  // namespace forebay
