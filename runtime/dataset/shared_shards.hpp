#pragma once

#include "formats/shards/run_scan.hpp"
#include "runtime/dataset/index_directory.hpp"

namespace forebay {

// The indexes of a dataset's single files in an IndexDirectory, named by their shard_key()s. All
// its functions add what they read to `bytes_read`, and throw DataError.
class SharedShards final : public ShardLibrary {
 public:
  // All the arguments must outlive it.
  SharedShards(const IndexDirectory& directory, const Format& format, const Options& options,
               Notes& notes, std::uint64_t& bytes_read);

  // Whether one of a few sampled files, or its original, has an index there.
  [[nodiscard]] bool knows_dataset() const;
  // Indexes each file that has no index there, and that no other process has claimed.
  void help() const;
  // Stores what a scan of the whole dataset has found.
  void store(std::span<const ShardSummary> summaries, const Index& index) const;

  [[nodiscard]] bool expects(std::uint64_t /*key*/) const override { return true; }
  // Waits for a process that is indexing the file, and takes over if that has died.
  [[nodiscard]] std::optional<ShardIndex> find(std::uint64_t key, std::size_t file,
                                               ShardWorkers& workers) const override;

 private:
  std::optional<ShardIndex> make(std::uint64_t key, std::size_t file, ShardWorkers& workers) const;
  // Calls use(scan, settings), if the dataset has several files that can be scanned apart.
  void with_settings(const std::function<void(Scan&, const ShardScan&)>& use) const;

  const IndexDirectory& directory_;
  const Format& format_;
  const Options& options_;
  Notes& notes_;
  std::uint64_t& bytes_read_;
};

}  // namespace forebay
