#pragma once

#include <unordered_map>

#include "cache/directory.hpp"
#include "formats/shards/run_scan.hpp"

namespace forebay {

// What an index carries after its survey, so that a later version of its dataset can use it.
std::string describe_parts(std::span<const Format::Part> parts, std::span<ShardSummary> shards);

// A cached index of another dataset that has some of the same files: usually this dataset, before a
// shard was added or changed. Immutable.
class EarlierIndex final : public ShardLibrary {
 public:
  // Where a part lies now, and where it lay then.
  struct Move {
    Extent now;
    std::uint64_t earlier_offset;
  };

  // Of the indexes with these stems, the one that has the most bytes in common with `parts`. Null
  // if none has any, or if the cache fails.
  static std::unique_ptr<EarlierIndex> find_best(const CacheDirectory& cache,
                                                 std::span<const std::string> stems,
                                                 std::span<const Format::Part> parts);

  [[nodiscard]] const std::string& stem() const { return stem_; }
  [[nodiscard]] const Index& index() const { return index_; }
  // In ascending order of `now`.
  [[nodiscard]] std::span<const Move> moves() const { return moves_; }
  [[nodiscard]] std::uint64_t shared_bytes() const { return shared_bytes_; }

  [[nodiscard]] bool expects(std::uint64_t key) const override { return shards_.contains(key); }
  [[nodiscard]] std::optional<ShardIndex> find(std::uint64_t key, std::size_t /*file*/,
                                               ShardWorkers& /*workers*/) const override {
    return ShardIndex{shards_.at(key), index_};
  }

 private:
  // Not opened yet. Null if the cache lacks it, or fails.
  static std::unique_ptr<EarlierIndex> compared_with(std::span<const Format::Part> parts,
                                                     const CacheDirectory& cache,
                                                     const std::string& stem);
  // Whether the image is sound.
  bool open();

  std::string stem_;
  Mapping image_;
  Index index_;
  std::vector<Move> moves_;
  std::uint64_t shared_bytes_ = 0;
  std::unordered_map<std::uint64_t, ShardSummary> shards_;  // By key.
};

// The stems of the cache's files that end with `suffix`, other than `own`; the latest used first.
// Empty if the cache fails.
std::vector<std::string> other_stems(const CacheDirectory& cache, std::string_view suffix,
                                     const std::string& own);

}  // namespace forebay
