#pragma once

#include "formats/shards/run_scan.hpp"
#include "runtime/dataset/index_directory.hpp"

namespace forebay {

// A hash of a file's size and of a few of its pages, which a copy of it has too. Unless the format
// checks its records' framing, it covers the mtime as well. Adds what it reads to `bytes_read`.
// Throws DataError.
std::uint64_t content_key(const Format& format, std::size_t file, std::uint64_t seed,
                          std::uint64_t& bytes_read);

// The indexes of single files in an IndexDirectory. Each is named by its shard_key(), which costs
// no read, and by its content_key(), which a copy of the file finds.
class SharedShards final : public ShardLibrary {
 public:
  // `directory` must outlive it.
  explicit SharedShards(const IndexDirectory& directory) : directory_(directory) {}

  // Indexes each file that has no index there, and that no other process has claimed. Throws
  // DataError.
  void help(const Format& format, const Options& options, Notes& notes,
            std::uint64_t& bytes_read) const;

  [[nodiscard]] bool expects(std::uint64_t /*key*/) const override { return true; }
  // Waits for a process that is indexing the file, and takes over if that has died.
  [[nodiscard]] std::optional<ShardIndex> find(std::uint64_t key, std::size_t file,
                                               ShardWorkers& workers) const override;

 private:
  std::optional<ShardIndex> make(std::uint64_t key, std::size_t file, ShardWorkers& workers) const;

  const IndexDirectory& directory_;
};

}  // namespace forebay
